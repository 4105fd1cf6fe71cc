package jobtest_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/jobtest"
)

// timedModel is one key's states under EventTimeTTL. It knows no watermark.
type timedModel struct {
	life int64
	held keyModel
	// written has the write times. That of a value outlives it.
	written map[string]int64
}

func (m *timedModel) write(entry string, now int64) int64 {
	m.written[entry] = max(m.written[entry], now)
	return m.written[entry]
}

func (m *timedModel) seenAt(now int64) *keyModel {
	h := m.held
	seen := &keyModel{slices.Clone(h.value), slices.Clone(h.list), maps.Clone(h.table), slices.Clone(h.sum), slices.Clone(h.trail)}
	seen.expire(now - m.life)
	return seen
}

// act does to the model what the record with that id does to the states.
func (m *timedModel) act(e event) {
	seen := m.seenAt(e.Time)
	entry := fmt.Sprint(e.ID % 97)
	switch e.ID % 16 {
	case 0:
		m.held.value = []aged[[]int]{{[]int{e.ID}, m.write("value", e.Time)}}
	case 1:
		m.held.value = nil
	case 2:
		sofar, _ := only(seen.sum)
		m.held.sum = []aged[int]{{2*sofar + 1, m.write("sum", e.Time)}}
	case 3:
		trail, _ := only(seen.trail)
		m.held.trail = []aged[string]{{trail + "+1", m.write("trail", e.Time)}}
	case 4, 5, 6:
		if len(m.held.list) == 0 {
			delete(m.written, "list")
		}
		m.held.list = append(m.held.list, aged[int]{e.ID, m.write("list", e.Time)})
	case 7:
		m.held.list = seen.list[min(1+e.ID%5, len(seen.list)):]
	case 8:
		delete(m.held.table, entry)
		delete(m.written, entry)
	default:
		m.held.table[entry] = aged[int]{e.ID, m.write(entry, e.Time)}
	}
}

func (k kinds) act(c *say, e event) {
	entry := fmt.Sprint(e.ID % 97)
	switch e.ID % 16 {
	case 0:
		k.value.Set(c, []int{e.ID})
	case 1:
		k.value.Clear(c)
	case 2:
		k.sum.Add(c, 1)
	case 3:
		k.trail.Add(c, 1)
	case 4, 5, 6:
		k.list.Append(c, e.ID)
	case 7:
		k.list.DropFirst(c, 1+e.ID%5)
	case 8:
		k.table.Delete(c, entry)
	default:
		k.table.Put(c, entry, e.ID)
	}
}

// splitsOfOneKeyEach returns records that are out of order by less than the delay, and what a job must say of them.
func splitsOfOneKeyEach(random *rand.Rand, life, delay int64) (splits [][]event, want []string) {
	for _, key := range keys[:3] {
		model := timedModel{life, keyModel{table: map[string]aged[int]{}}, map[string]int64{}}
		var records []event
		for now := int64(0); len(records) < 250; now += random.Int64N(3) {
			e := event{key, random.IntN(1 << 20), now + random.Int64N(delay)}
			model.act(e)
			records = append(records, e)
			want = append(want, fmt.Sprint(e, model.seenAt(e.Time).describe()))
		}
		splits = append(splits, records)
	}
	return splits, want
}

func TestEventTimeTTLGivesOneResultHoweverSplitsInterleave(t *testing.T) {
	const delay = 30
	trials(t, 12, func(r trial) {
		life := pick[int64](r, 5, 20, 90)
		k := newKinds(jobs.EventTimeTTL(time.Duration(life) * ms))
		job := r.start(func(j *jobs.Job) {
			to(jobs.Process(byKey(timed(j, "in", jobs.Watermarks{Delay: delay * ms})), "op", func(c *say, e event) error {
				k.act(c, e)
				c.Emit(fmt.Sprint(e, k.describe(c)))
				return nil
			}, k.states()...), "out")
		})
		split := func(i int) *jobtest.Input[event] { return jobtest.Source[event](job, "in").Split(fmt.Sprint(i)) }
		splits, want := splitsOfOneKeyEach(r.Rand, life, delay)
		for i := range splits {
			split(i).Watermark(-1)
		}
		var got []string
		for longest := pick(r, 2, 20, 300); len(got) < len(want); {
			i := r.IntN(len(splits))
			n := min(r.IntN(longest)+1, len(splits[i]))
			split(i).Feed(splits[i][:n]...)
			splits[i] = splits[i][n:]
			got = append(got, take[string](job, "out")...)
			r.disturb(job)
		}
		slices.Sort(got)
		slices.Sort(want)
		for i := range want {
			equal(r, "what a record saw", got[i], want[i])
		}
		for i := range splits {
			split(i).Watermark(math.MaxInt32)
		}
		equal(r, "entries left", job.Entries("op", "value", "list", "map", "sum", "trail", "value/written", "list/written", "map/written"), 0)
	})
}

func TestARecordFarBehindTheWatermarkSeesWhatTheLastOneWrote(t *testing.T) {
	seen := jobs.Value[string, bool]("seen", jobs.EventTimeTTL(10*ms))
	s := startScript(t, seen)
	seenAt := func(time int64) (found bool) {
		s.at("a", time, func(c *say) { found = seen.Get(c) })
		return found
	}
	s.in().Watermark(100)
	s.at("a", 5, func(c *say) { seen.Set(c, true) })
	rescale(s.Job, 2)
	inOrder(t, []bool{seenAt(5), seenAt(101), seenAt(14), seenAt(15)}, true, false, true, false)
	s.in().Watermark(110)
	equal(t, "entries left", s.Entries("op"), 0)
}

func TestEventTimeTTLEntriesOutlastTheEndOfInput(t *testing.T) {
	seen := jobs.Value[string, bool]("seen", jobs.EventTimeTTL(time.Hour))
	job := jobtest.Start(t, func(j *jobs.Job) {
		to(jobs.ProcessWith(byKey(timed(j, "in", jobs.Watermarks{})), "op", jobs.Processor[string, event, string]{
			Process: func(c *say, _ event) error { seen.Set(c, true); return nil },
			End:     func(c *say) error { c.Emit(c.Key()); return nil },
		}.Open, seen), "out")
	})
	jobtest.Source[event](job, "in").Feed(event{"old", 1, 0}, event{"new", 2, 2 * time.Hour.Milliseconds()})
	job.End()
	equal(t, "entries", job.Entries("op"), 1)
	inOrder(t, take[string](job, "out"))
}
