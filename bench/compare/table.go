package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"text/tabwriter"
)

const minCheckpoints = 5

// figure is something that a run measures.
type figure struct {
	unit         string
	moreIsBetter bool
	// needsCheckpoints says that it counts only from runs of weir with minCheckpoints.
	needsCheckpoints bool
	of               func(report) float64
}

// row is one line of the table.
type row struct {
	label string
	figure
	// theirs is set if another figure of the rival is to be compared.
	theirs  func(report) float64
	command string
	// against are rivals, of which the best counts.
	against []string
	// target is the least ratio, or with no rival the limit of the figure. It is 0 if there is none.
	target float64
}

type spread struct{ least, median, most float64 }

func spreadOf(runs []report, of func(report) float64) spread {
	var values []float64
	for _, r := range runs {
		values = append(values, of(r))
	}
	slices.Sort(values)
	n := len(values)
	return spread{values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]}
}

// over is the ratio of the medians, and its range between any two runs.
func (s spread) over(other spread) spread {
	return spread{s.least / other.most, s.median / other.median, s.most / other.least}
}

func (s spread) String() string {
	return fmt.Sprintf("%s (%s–%s)", digits(s.median), digits(s.least), digits(s.most))
}

// digits formats a number with three significant digits, or with all the digits before the point.
func digits(x float64) string {
	return strconv.FormatFloat(x, 'f', min(max(2-int(math.Floor(math.Log10(max(x, 1e-9)))), 0), 3), 64)
}

// result is a row with its figures. A ratio above 1 is in favour of ours.
type result struct {
	row
	rival              string // or "" if there is none
	isPeer             bool   // the rival is not weir itself
	ours, their, ratio spread
	// checkpoints are the median numbers that were completed in time, ours and theirs.
	checkpoints string
	// tooShort says that a run of weir lacked the checkpoints that the figure needs.
	tooShort bool
}

func (r row) judge(runs map[string][]report) result {
	completed := func(command string) string {
		return fmt.Sprint(spreadOf(runs[command], func(r report) float64 { return float64(r.CheckpointsCompleted) }).median)
	}
	res := result{row: r, ours: spreadOf(runs[r.command], r.of), checkpoints: completed(r.command)}
	for _, command := range append([]string{r.command}, r.against...) {
		res.tooShort = res.tooShort || r.needsCheckpoints && slices.ContainsFunc(runs[command], hasTooFewCheckpoints)
	}
	if r.theirs == nil {
		r.theirs = r.of
	}
	for _, command := range r.against {
		their := spreadOf(runs[command], r.theirs)
		ratio := their.over(res.ours)
		if r.moreIsBetter {
			ratio = res.ours.over(their)
		}
		first := runs[command][0]
		if res.rival == "" || ratio.median < res.ratio.median {
			res.rival = first.Engine + ", " + first.Backend
			res.isPeer = first.Engine != "weir"
			res.their = their
			res.ratio = ratio
			res.checkpoints = completed(r.command) + " and " + completed(command)
		}
	}
	return res
}

func hasTooFewCheckpoints(r report) bool {
	return r.Engine == "weir" && r.CheckpointsCompleted < minCheckpoints
}

func (r result) verdict() string {
	target := "at least " + digits(r.target)
	met := r.ratio.median >= r.target
	if r.rival == "" {
		target = "under " + digits(r.target)
		met = r.ours.median < r.target
	}
	switch {
	case r.tooShort:
		return fmt.Sprintf("does not count: under %d checkpoints", minCheckpoints)
	case r.target == 0:
		return ""
	case met:
		return target + ": met"
	}
	return target + ": missed"
}

// printTable prints Markdown that lines up.
func printTable(out io.Writer, results []result) error {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprint(table, "| Median (range)\t| Unit\t| weir\t| Against\t| Its figure\t| Ratio\t| Target\t| Checkpoints\t|\n|---\t|---\t|---\t|---\t|---\t|---\t|---\t|---\t|\n")
	for _, r := range results {
		var their, ratio string
		if r.rival != "" {
			their = r.their.String()
			ratio = r.ratio.String()
		}
		fmt.Fprintf(table, "| %s\t| %s\t| %s\t| %s\t| %s\t| %s\t| %s\t| %s\t|\n", r.label, r.unit, r.ours, r.rival, their, ratio, r.verdict(), r.checkpoints)
	}
	return table.Flush()
}
