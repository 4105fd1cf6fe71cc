// Command plugin is the built-in job user-windows as a plugin. Give this folder to "weir build".
package main

import (
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/userwindows"
)

// Job is the plugin's entry function.
func Job(j *jobs.Job) { userwindows.Job(j) }

func main() {}
