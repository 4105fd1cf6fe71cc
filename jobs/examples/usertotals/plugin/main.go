// Command plugin is the built-in job user-totals as a plugin. Give this folder to "weir build".
package main

import (
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/usertotals"
)

// Job is the plugin's entry function.
func Job(j *jobs.Job) { usertotals.Job(j) }

func main() {}
