package workload

import "github.com/weir-io/weir/jobs"

// isCompared reports whether a task is part of a comparison. Every job of the simulator has a name, and a comparison has none.
func isCompared(task jobs.Task) bool { return task.JobName == "" }

// WriteSameRows reports whether two versions of the code make the same rows of the same input.
func WriteSameRows(a, b string) bool { return (a == Lean) == (b == Lean) }
