package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// writeEvents writes seeded events for user-totals to files in the folder "events", and
// returns the lines that the job must commit. Each user is in one file only, so
// those do not depend on how the files interleave.
func (u *user) writeEvents(files, eventsPerFile, usersPerFile int) (want []string) {
	u.t.Helper()
	random := rand.New(rand.NewPCG(uint64(files), uint64(eventsPerFile)))
	for file := range files {
		var content strings.Builder
		counts, totals := make([]int, usersPerFile), make([]int, usersPerFile)
		for range eventsPerFile {
			n := random.IntN(usersPerFile)
			amount := random.IntN(2000) - 500
			counts[n], totals[n] = counts[n]+1, totals[n]+amount
			fmt.Fprintf(&content, "{\"user\":\"user-%d-%d\",\"amount\":%d}\n", file, n, amount)
			want = append(want, fmt.Sprintf(`{"user":"user-%d-%d","count":%d,"total":%d}`, file, n, counts[n], totals[n]))
		}
		u.write(fmt.Sprintf("events/events-%d.jsonl", file), content.String())
	}
	return want
}

// committed returns the lines of the parts in some output folders.
func (u *user) committed(dirs ...string) (lines []string) {
	u.t.Helper()
	for _, dir := range dirs {
		parts, _ := filepath.Glob(u.path(dir, "part-*"))
		for _, part := range parts {
			content, err := os.ReadFile(part)
			if err != nil {
				u.t.Fatal(err)
			}
			for line := range strings.Lines(string(content)) {
				lines = append(lines, strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return lines
}

// mustHaveCommitted checks that the folders hold exactly these lines, in any order.
func (u *user) mustHaveCommitted(want []string, dirs ...string) {
	u.t.Helper()
	u.mustMatch(u.committed(dirs...), want)
}

// mustMatch compares committed lines with those that are wanted, in any order.
func (u *user) mustMatch(got, want []string) {
	u.t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			u.t.Fatalf("%d lines are committed, want %d; the first that differs is %s, want %s", len(got), len(want), got[i], want[i])
		}
	}
	if len(got) != len(want) {
		u.t.Fatalf("%d lines are committed, want %d", len(got), len(want))
	}
}
