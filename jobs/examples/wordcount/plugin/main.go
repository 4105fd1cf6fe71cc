// Command plugin is the built-in job wordcount as a plugin. Give this folder to "weir build".
package main

import (
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/wordcount"
)

// Job is the plugin's entry function.
func Job(j *jobs.Job) { wordcount.Job(j) }

func main() {}
