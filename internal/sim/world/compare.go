package world

import (
	"strings"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/sim/workload"
	"github.com/weir-io/weir/internal/supervisor"
)

var (
	comparedSame   = newCounter("outcome: a comparison finds no difference")
	comparedDiffer = newCounter("outcome: a comparison finds a difference")
)

func randomCompareTime() time.Duration { return between(300*time.Millisecond, 2*time.Second) }

// compare may fail for any fault. If it gives a verdict, that must be the right one.
func (d *deployment) compare() error {
	id := d.id()
	if id == "" {
		return errSkipped
	}
	request := job.CompareRequest{Code: job.Code{Job: pick("", workload.Wider, workload.Lean)}, For: randomCompareTime(), Records: pick[int64](0, 3)}
	request.Consent.DropUnclaimed = true
	request.Parallelism = pick(0, 3)
	return d.ask(id, "compare "+request.Job+" with "+id[:6], func(s *supervisor.Supervisor) error {
		ctx, cancel := d.patience()
		defer cancel()
		result, err := s.Compare(ctx, id, request, silentConsole.Log)
		if err == nil {
			d.checkComparison(result)
		}
		return err
	})
}

func (w *world) checkComparison(c *job.Comparison) {
	nameOf := func(code string) string { return code[strings.LastIndex(code, " ")+1:] }
	if want := workload.WriteSameRows(nameOf(c.Old), nameOf(c.New)); c.Same != want || c.Records == 0 {
		w.Violated("a comparison is right: %s and %s give\n%s", c.Old, c.New, strings.Join(c.Lines(), "\n"))
	}
	if c.Same {
		w.count(comparedSame)
	} else {
		w.count(comparedDiffer)
	}
}

// upgradeIfSame expects a release to publish nothing if its rows are not those of the job's code.
func (d *deployment) upgradeIfSame() error {
	request, release := d.otherCode(false)
	request.CompareFor = randomCompareTime()
	before, _ := d.code()
	wasQuiet := d.weather.watch()
	err := d.upgradeTo(request, release)
	if err == nil && wasQuiet() && !workload.WriteSameRows(before, request.Job) {
		d.Violated("a comparison is right: %s has replaced %s, although they were compared", request.Job, before)
	}
	return err
}
