package bench

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"github.com/weir-io/weir/bench/nexmark"
	"github.com/weir-io/weir/jobs"
)

// Nexmark runs Config.Query. Its keys are the people who are active at a time.
var Nexmark = Workload{Name: "nexmark", Events: 20_000_000, Keys: nexmark.ActivePeople, FixedKeys: true, job: nexmarkQuery}

// QueryOf returns the query of Nexmark with a number, if there is one.
func QueryOf(number string) (nexmark.Query, bool) {
	for _, q := range nexmark.Queries {
		if strconv.Itoa(q.Number) == number {
			return q, true
		}
	}
	return nexmark.Query{}, false
}

// QueryNames lists Nexmark's queries.
func QueryNames() string {
	var names []string
	for _, q := range nexmark.Queries {
		names = append(names, fmt.Sprintf("%d (%s)", q.Number, q.Name))
	}
	return strings.Join(names, ", ")
}

func fillNexmarkEvents(records []nexmark.Event, next, step uint64, people keySpace) {
	for i := range records {
		records[i] = nexmark.Generate(next, people.divisor)
		next += step
	}
}

func nexmarkQuery(j *jobs.Job) {
	number := j.Flags.String("query", "", "run query `N`")
	events, checksum := ends(j, fillNexmarkEvents)
	query, ok := QueryOf(*number)
	if !ok {
		j.Refuse(fmt.Errorf("--query must be one of: %s", QueryNames()))
	}
	jobs.FlatMap(query.Declare(events), func(out *jobs.Emitter[result], hash uint64) error {
		out.Emit(result{Value: hash})
		return nil
	}).To("checksum", checksum)
}

func measureQuery(ctx context.Context, c Config, s scratch) (Report, error) {
	c.jobArgs = []string{"--query", strconv.Itoa(c.Query)}
	r, err := measureThroughput(ctx, c, s)
	r.Query = c.Query
	r.EventsPerSecondPerCore = r.EventsPerSecond / int64(min(c.Parallelism, runtime.GOMAXPROCS(0)))
	return r, err
}
