// Package wordcount is the built-in job wordcount. When its input ends, it
// writes how often each whitespace-separated word occurred.
package wordcount

import (
	"context"
	"strings"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/internal/ends"
)

type result struct {
	Word  string `json:"word"`
	Count int64  `json:"count"`
}

var counts = jobs.Value[string, int64]("count")

// Job declares the job.
func Job(j *jobs.Job) {
	e := ends.Parse(j)
	words := jobs.FlatMap(ends.Lines(e, "lines"), split).Name("words")
	byWord := jobs.KeyBy(words, func(word string) string { return word })
	jobs.ProcessWith(byWord, "count-per-word", counter, counts).To("output", ends.Output[result](e))
}

func split(out *jobs.Emitter[string], line string) error {
	for word := range strings.FieldsSeq(line) {
		out.Emit(word)
	}
	return nil
}

func counter(context.Context, jobs.Task) (jobs.Processor[string, string, result], error) {
	return jobs.Processor[string, string, result]{
		Process: func(c *jobs.Context[string, result], _ string) error {
			counts.Set(c, counts.Get(c)+1)
			return nil
		},
		End: func(c *jobs.Context[string, result]) error {
			c.Emit(result{c.Key(), counts.Get(c)})
			return nil
		},
	}, nil
}
