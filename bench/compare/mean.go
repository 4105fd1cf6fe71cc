package main

import (
	"math"
	"slices"
)

// withMean adds the geometric mean of a group of contests after the last of their results, if all of them were run.
// Each contest of the group has one row.
func withMean(results []result, group []contest, label string, target float64) []result {
	one := spread{1, 1, 1}
	mean := result{row: row{label: label, figure: throughput, target: target}, isPeer: true, ours: one, their: one, ratio: one}
	last := 0
	weight := 1 / float64(len(group))
	for _, c := range group {
		i := slices.IndexFunc(results, func(r result) bool { return r.label == c.rows[0].label })
		if i < 0 {
			return results
		}
		r := results[i]
		mean.ours = mean.ours.times(r.ours, weight)
		mean.their = mean.their.times(r.their, weight)
		mean.ratio = mean.ratio.times(r.ratio, weight)
		mean.rival = r.rival
		mean.tooShort = mean.tooShort || r.tooShort
		last = max(last, i)
	}
	return slices.Insert(results, last+1, mean)
}

// times multiplies by a power of another spread.
func (s spread) times(other spread, power float64) spread {
	return spread{s.least * math.Pow(other.least, power), s.median * math.Pow(other.median, power), s.most * math.Pow(other.most, power)}
}
