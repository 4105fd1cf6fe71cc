// Command plugin is the fraud example as a plugin. Give this folder to "weir build".
package main

import (
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/fraud"
)

// Job is the plugin's entry function.
func Job(j *jobs.Job) { fraud.Job(j) }

func main() {}
