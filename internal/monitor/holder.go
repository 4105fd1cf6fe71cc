package monitor

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

// A split is named as a holder once it has had nothing to read for holderSilence, and another is holderLag of event time ahead.
// The splits of a job that is merely quiet stop at about the same time.
const (
	holderSilence = 10 * time.Second
	holderLag     = time.Minute
)

// The pause between two warnings of holders doubles from the first of these to the second.
const (
	firstHolderPause   = time.Minute
	longestHolderPause = time.Hour
)

// showHolders names the holder of each source that has one.
func showHolders(jobID string, vertices []job.Vertex, workers []readings) {
	lowest := make([]*wire.Holder, len(vertices))
	ahead := slices.Repeat([]int64{operator.StartOfTime}, len(vertices))
	for _, w := range workers {
		for _, p := range w.latest.GetSubtasks() {
			if p.Holder == nil {
				continue
			}
			ahead[p.Vertex] = max(ahead[p.Vertex], p.Holder.Highest)
			if p.Holder.Split != "" && (lowest[p.Vertex] == nil || p.Holder.Watermark < lowest[p.Vertex].Watermark) {
				lowest[p.Vertex] = p.Holder
			}
		}
	}
	shareHighest(vertices, ahead)
	for i, h := range lowest {
		if h != nil && time.Duration(h.SilentNanos) >= holderSilence && ahead[i] >= operator.AddTime(h.Watermark, holderLag.Milliseconds()) {
			vertices[i].WatermarkHeldBy = describeHolder(jobID, vertices[i].UID, h, ahead[i])
		}
	}
}

// shareHighest gives each source the highest watermark of the sources that it meets in a later vertex.
func shareHighest(vertices []job.Vertex, highest []int64) {
	for i, v := range vertices {
		for _, input := range v.Inputs {
			highest[i] = max(highest[i], highest[input])
		}
	}
	for i, v := range slices.Backward(vertices) {
		for _, input := range v.Inputs {
			highest[input] = max(highest[input], highest[i])
		}
	}
}

func describeHolder(jobID, uid string, h *wire.Holder, ahead int64) *job.Holder {
	silence := time.Duration(h.SilentNanos)
	holder := &job.Holder{Split: h.Split, AheadMs: ahead, SilentSeconds: math.Floor(silence.Seconds()), WillIdle: h.IdleNanos > 0}
	where := "before its first record"
	if h.Watermark != operator.StartOfTime {
		holder.WatermarkMs = &h.Watermark
		where = "at " + operator.TimeText(h.Watermark)
	}
	var wayOut string
	switch {
	case holder.WillIdle:
		wayOut = fmt.Sprintf("it will go idle after %s", time.Duration(h.IdleNanos))
	case h.IdleFlag:
		wayOut = fmt.Sprintf(`to stop waiting for such a split, give the job --idle, as in "weir upgrade %s -- --idle 1m"`, jobID)
	default:
		wayOut = "to stop waiting for such a split, set Watermarks.Idle in the job's call of WithEventTime"
	}
	holder.Message = fmt.Sprintf("split %q of %q holds the watermark %s, so no later window or timer fires: "+
		"it has had nothing to read for %s, and another split has reached %s; %s",
		h.Split, uid, where, silence.Truncate(time.Second), operator.TimeText(ahead), wayOut)
	return holder
}

// holderWarnings keeps an attempt's warnings of holders few.
type holderWarnings struct {
	warned map[string]*job.Holder // by the source's UID
	next   time.Time
	pause  time.Duration
}

// due returns the warnings to log now. A holder gets one, unless it is about to go idle.
func (w *holderWarnings) due(vertices []job.Vertex, now time.Time) (warnings []string) {
	if now.Before(w.next) {
		return nil
	}
	for _, v := range vertices {
		holder := v.WatermarkHeldBy
		if holder == nil || holder.WillIdle || sameHolder(holder, w.warned[v.UID]) {
			continue
		}
		if w.warned == nil {
			w.warned = map[string]*job.Holder{}
		}
		w.warned[v.UID] = holder
		warnings = append(warnings, holder.Message)
	}
	if len(warnings) > 0 {
		w.pause = min(max(2*w.pause, firstHolderPause), longestHolderPause)
		w.next = now.Add(w.pause)
	}
	return warnings
}

// sameHolder reports whether both are one split at one watermark.
func sameHolder(h, other *job.Holder) bool {
	if other == nil || h.Split != other.Split {
		return false
	}
	if h.WatermarkMs == nil || other.WatermarkMs == nil {
		return h.WatermarkMs == other.WatermarkMs
	}
	return *h.WatermarkMs == *other.WatermarkMs
}

// hasSilentSplit reports whether a worker has a split that could be named as a holder.
func hasSilentSplit(p *wire.Progress) bool {
	return slices.ContainsFunc(p.Subtasks, func(s *wire.Progress_Subtask) bool {
		return time.Duration(s.GetHolder().GetSilentNanos()) >= holderSilence
	})
}
