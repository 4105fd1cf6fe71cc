package jobs_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/jobs"
)

func declaring(entry func(*jobs.Job)) error {
	_, err := graph.Declare("job", graph.Arguments{}, func(j *graph.Job) { entry((*jobs.Job)(j)) })
	return err
}

func TestMetricsLoseNothingToOtherGoroutines(t *testing.T) {
	var counter jobs.Counter
	var gauge jobs.Gauge
	_ = declaring(func(j *jobs.Job) {
		counter = j.Counter("counted")
		gauge = j.Gauge("level")
	}) // it has no operator
	gauge.Set(-1)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 1000 {
				counter.Add(2)
				gauge.Add(0.25)
			}
		})
	}
	all.Wait()
	if counter.Value() != 8000 || gauge.Value() != 999 {
		t.Fatalf("the counter is %d, and the gauge %v", counter.Value(), gauge.Value())
	}
}

func TestMetricsAreFewAndPlainlyNamed(t *testing.T) {
	for says, entry := range map[string]func(*jobs.Job){
		`"Declined payments" must be`: func(j *jobs.Job) { j.Counter("Declined payments") },
		`"twin" twice`:                func(j *jobs.Job) { j.Counter("twin"); j.Gauge("twin") },
		"more than 100": func(j *jobs.Job) {
			for i := range 101 {
				j.Gauge("user_" + strconv.Itoa(i))
			}
		},
	} {
		if err := declaring(entry); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}
