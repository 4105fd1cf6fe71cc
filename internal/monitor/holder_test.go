package monitor

import (
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const dayMillis = 86_400_000

func silentAt(split string, watermark int64) *wire.Holder {
	return &wire.Holder{Split: split, Watermark: watermark, Highest: watermark, SilentNanos: int64(time.Minute)}
}

// verticesWith shows a job whose sources 0 and 1 meet, and whose source 2 meets neither. Each subtask has a worker of its own.
func verticesWith(holders [3][]*wire.Holder) []job.Vertex {
	vertices := []job.Vertex{{UID: "left"}, {UID: "right"}, {UID: "apart"}, {Inputs: []uint32{0, 1}}, {Inputs: []uint32{2}}}
	var workers []readings
	for vertex, ofSubtasks := range holders {
		for _, h := range ofSubtasks {
			workers = append(workers, readings{latest: &wire.Progress{Subtasks: []*wire.Progress_Subtask{{Vertex: uint32(vertex), Holder: h}}}})
		}
	}
	showHolders("JOB", vertices, workers)
	return vertices
}

func TestOnlyASilentSplitFarBehindOthersIsNamed(t *testing.T) {
	never, today := silentAt("empty", operator.StartOfTime), silentAt("today", dayMillis)
	for name, c := range map[string]struct {
		holders [3][]*wire.Holder
		says    string
	}{
		"on another worker":          {[3][]*wire.Holder{{today, silentAt("old", 0)}}, `split "old" of "left" holds the watermark at 1970-01-01T00:00:00.000Z`},
		"with no record":             {[3][]*wire.Holder{{never, today}}, `"empty" of "left" holds the watermark before its first record`},
		"behind a source it meets":   {[3][]*wire.Holder{{never}, {today}}, "set Watermarks.Idle"},
		"in a job with the flag":     {[3][]*wire.Holder{{{Split: "a", Highest: dayMillis, SilentNanos: 1e11, IdleFlag: true}}}, "weir upgrade JOB -- --idle 1m"},
		"about to go idle":           {[3][]*wire.Holder{{{Split: "a", Highest: dayMillis, SilentNanos: 1e11, IdleNanos: 12e10}}}, "will go idle after 2m0s"},
		"behind an unrelated source": {[3][]*wire.Holder{{never}, nil, {today}}, ""},
		"a quiet job":                {[3][]*wire.Holder{{today, silentAt("b", dayMillis-5000)}}, ""},
		"a job with no input yet":    {[3][]*wire.Holder{{never, never}}, ""},
		"a split that is being read": {[3][]*wire.Holder{{today, {Split: "behind"}}}, ""},
	} {
		holder := verticesWith(c.holders)[0].WatermarkHeldBy
		if (holder == nil) != (c.says == "") || holder != nil && !strings.Contains(holder.Message, c.says) {
			t.Errorf("%s: got %+v, want %q", name, holder, c.says)
		}
	}
}

func TestWarningsOfHoldersAreFew(t *testing.T) {
	warningsInADay := func(watermarkAt func(second int64) int64) (count int) {
		var w holderWarnings
		for second := int64(0); second < 86_400; second += 10 {
			vertices := verticesWith([3][]*wire.Holder{{silentAt("a", watermarkAt(second)), silentAt("b", 2*dayMillis)}})
			count += len(w.due(vertices, time.Unix(second, 0)))
		}
		return count
	}
	if count := warningsInADay(func(int64) int64 { return 0 }); count != 1 {
		t.Errorf("%d warnings of one holder", count)
	}
	if count := warningsInADay(func(second int64) int64 { return second * 1000 }); count < 24 || count > 30 {
		t.Errorf("%d warnings of a holder that keeps changing", count)
	}
}
