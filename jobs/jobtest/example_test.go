package jobtest_test

import (
	"fmt"
	"testing"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/jobtest"
)

// test stands in for the *testing.T that an example lacks.
var test exampleT

type exampleT struct{ testing.TB }

func (exampleT) Helper()        {}
func (exampleT) Cleanup(func()) {}

var times = jobs.Value[string, int]("times")

// numbering returns a job that numbers each word's repeats, in an operator with the given UID.
func numbering(uid string) func(*jobs.Job) {
	return func(j *jobs.Job) {
		words := jobs.KeyBy(jobs.From(j, "words", files.Lines("words")), func(word string) string { return word })
		jobs.Process(words, uid, func(c *jobs.Context[string, int], _ string) error {
			times.Set(c, times.Get(c)+1)
			c.Emit(times.Get(c))
			return nil
		}, times).To("counts", files.Write[int]("-"))
	}
}

// State outlasts a rescale.
func Example() {
	job := jobtest.Start(test, numbering("count"))
	words := jobtest.Source[string](job, "words")

	words.Feed("to", "be", "or", "not")
	job.Restore(job.Snapshot(), jobtest.Parallelism(3))
	words.Feed("to", "be")

	fmt.Println(jobtest.Sink[int](job, "counts").Take())
	fmt.Println(jobtest.State(job, "count", "be", times.Get), job.Entries("count"))
	// Output:
	// [1 1 1 1 2 2]
	// 2 4
}

// A restore that would lose state is refused, unless that state is given up by name.
func ExampleJob_Try() {
	job := jobtest.Start(test, numbering("count"))
	jobtest.Source[string](job, "words").Feed("be")
	before := job.Snapshot()
	renamed := jobtest.Upgrade(numbering("tally"))

	fmt.Println("refused:", job.Try(func() { job.Restore(before, renamed) }) != nil)
	fmt.Println("refused:", job.Try(func() { job.Restore(before, renamed, jobtest.Drop("count")) }) != nil)
	// Output:
	// refused: true
	// refused: false
}

func ExampleCheck() {
	fmt.Println(jobtest.Check(numbering("words")))
	// Output: UID "words" is given to two operators; each needs its own
}
