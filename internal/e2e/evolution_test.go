package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	shopv1 "github.com/weir-io/weir/internal/protobuf/testdata/shop/v1"
	shopv2 "github.com/weir-io/weir/internal/protobuf/testdata/shop/v2"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/avro"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/savepoint/plan"
)

func init() { testJobs["test:evolved"] = evolvedJob }

type (
	narrowSum struct{ Sum int32 }
	wideSum   struct {
		Total int64 `weir:"was=Sum"`
		Note  string
	}
	spelledSum struct{ Sum string }
	avroInt    struct{ Sum int32 }
	avroLong   struct{ Total int64 }
)

func (avroInt) AvroSchema() string {
	return `{"type": "record", "name": "R", "fields": [{"name": "Sum", "type": "int"}]}`
}

func (avroLong) AvroSchema() string {
	return `{"type": "record", "name": "R", "fields": [{"name": "Total", "type": "long", "aliases": ["Sum"]}]}`
}

// summing keeps each user's sum in a V. Add adds to one, and returns the sum.
func summing[V any](add func(sum *V, amount int64) int64) func(jobs.Stream[payment]) jobs.Stream[userTotal] {
	return func(payments jobs.Stream[payment]) jobs.Stream[userTotal] {
		sums := jobs.Value[string, V]("sums")
		return jobs.Process(jobs.KeyBy(payments, userOf), "sums", func(c *totalsContext, p payment) error {
			sum := sums.Get(c)
			c.Emit(userTotal{User: p.User, Total: add(&sum, p.Amount)})
			sums.Set(c, sum)
			return nil
		}, sums)
	}
}

func increase[N int32 | int64](sum *N, amount int64) int64 {
	*sum += N(amount)
	return int64(*sum)
}

// sumTypes are the versions of evolvedJob, each with the others that it can restore from.
var sumTypes = map[string]struct {
	operator func(jobs.Stream[payment]) jobs.Stream[userTotal]
	takes    []string
}{
	"narrow": {operator: summing(func(s *narrowSum, n int64) int64 { return increase(&s.Sum, n) })},
	"wide":   {summing(func(s *wideSum, n int64) int64 { return increase(&s.Total, n) }), []string{"narrow"}},
	"spelled": {summing(func(s *spelledSum, n int64) int64 {
		sum, _ := strconv.ParseInt(s.Sum, 10, 64)
		s.Sum = fmt.Sprint(sum + n)
		return sum + n
	}), []string{"narrow", "wide"}},
	"message-1": {operator: summing(func(m *shopv1.Totals, n int64) int64 { return increase(&m.Count, n) })},
	"message-2": {summing(func(m *shopv2.Totals, n int64) int64 { return increase(&m.Orders, n) }), []string{"message-1"}},
	"avro-1":    {operator: summing(func(r *avro.Record[avroInt], n int64) int64 { return increase(&r.Value.Sum, n) })},
	"avro-2":    {summing(func(r *avro.Record[avroLong], n int64) int64 { return increase(&r.Value.Total, n) }), []string{"avro-1"}},
}

func evolvedJob(j *jobs.Job) {
	as := j.Flags.String("as", "", "")
	payments, output := readPayments(j)
	jobs.Migrate(j, func(s wideSum) (spelledSum, error) { return spelledSum{fmt.Sprint(s.Total)}, nil })
	sumTypes[*as].operator(payments).To("output", files.Write[userTotal](output))
}

func TestADryRunSaysWhatTheRestoreDoes(t *testing.T) {
	t.Parallel()
	for was := range sumTypes {
		t.Run(was, func(t *testing.T) {
			u := newParallelUser(t)
			u.write("events/0.csv", "user,amount\nann,5\nbob,-2\n")
			savepoint := u.runningTotals(2, "-p", "2", "test:evolved", "--as", was)
			u.write("events/1.csv", "user,amount\nann,1\nbob,1\n")
			for now, version := range sumTypes {
				args := argv("-p 3 -s ? test:evolved --output - --as "+now, savepoint)
				dry, actual := u.try(append(argv("run --dry-run --json"), args...)...), u.try(append(argv("run"), args...)...)
				var p plan.Plan
				if err := json.Unmarshal([]byte(dry.stdout), &p); err != nil {
					t.Fatalf("to %s: %v\n%s", now, err, dry.stderr)
				}
				accepted := now == was || slices.Contains(version.takes, was)
				if p.OK != accepted || dry.status != actual.status || (len(p.Refusals) == 0) != accepted {
					t.Fatalf("to %s: the dry run exited %d with %s\nand the restore %d with %s", now, dry.status, dry.stdout, actual.status, actual.stderr)
				}
				if !accepted {
					u.mustFail(actual, 1, p.Refusals...)
					continue
				}
				u.mustFail(actual, 0, p.Lines()...)
				want := []string{`{"user":"ann","count":0,"total":6}`, `{"user":"bob","count":0,"total":-1}`}
				if got := slices.Sorted(slices.Values(strings.Fields(actual.stdout))); !slices.Equal(got, want) {
					t.Fatalf("to %s: got %q, want %q", now, got, want)
				}
			}
		})
	}
}
