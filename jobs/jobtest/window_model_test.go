package jobtest_test

import (
	"math"
	"slices"
	"time"

	"github.com/weir-io/weir/jobs"
)

// firing is what a window reports.
type firing struct {
	Key        string
	Start, End int64
	IDs        []int
}

// windowModel is windows as the manual defines them, in a plain list. Sessions have no slide.
type windowModel struct {
	size, slide, offset, lateness int64

	watermark int64
	live      []firing
	fired     []firing
	late      []event
}

func randomWindows(r trial) *windowModel {
	m := &windowModel{size: 1 + r.Int64N(20), watermark: math.MinInt64}
	if m.slide = pick(r, 0, m.size, 1+r.Int64N(25)); m.slide > 0 {
		m.offset = pick(r, 0, r.Int64N(100)-50)
	}
	return m
}

func (m *windowModel) windows() jobs.Windows {
	size := time.Duration(m.size) * ms
	lateness := time.Duration(m.lateness) * ms
	switch m.slide {
	case 0:
		return jobs.Sessions(size).AllowLateness(lateness)
	case m.size:
		return jobs.Tumbling(size).Offset(time.Duration(m.offset) * ms).AllowLateness(lateness)
	}
	return jobs.Sliding(size, time.Duration(m.slide)*ms).Offset(time.Duration(m.offset) * ms).AllowLateness(lateness)
}

func (m *windowModel) due(w firing) bool     { return w.End-1 <= m.watermark }
func (m *windowModel) expired(w firing) bool { return w.End-1+m.lateness <= m.watermark }

// merge takes the live windows that belong with w out of the list, and adds them to it.
func (m *windowModel) merge(w firing, belongs func(firing) bool) firing {
	m.live = slices.DeleteFunc(m.live, func(old firing) bool {
		if old.Key != w.Key || !belongs(old) {
			return false
		}
		w.Start = min(w.Start, old.Start)
		w.End = max(w.End, old.End)
		w.IDs = slices.Concat(w.IDs, old.IDs)
		return true
	})
	slices.Sort(w.IDs)
	return w
}

func (m *windowModel) add(e event) {
	var windows []firing
	if m.slide == 0 {
		own := firing{e.Key, e.Time, e.Time + m.size, []int{e.ID}}
		windows = append(windows, m.merge(own, func(old firing) bool { return old.Start <= own.End && own.Start <= old.End }))
	}
	for start := e.Time; m.slide > 0 && start+m.size > e.Time; start-- {
		if (start-m.offset)%m.slide == 0 {
			windows = append(windows, m.merge(firing{e.Key, start, start + m.size, []int{e.ID}}, func(old firing) bool { return old.Start == start }))
		}
	}
	windows = slices.DeleteFunc(windows, m.expired)
	for _, w := range windows {
		m.live = append(m.live, w)
		if m.due(w) {
			m.fired = append(m.fired, w)
		}
	}
	if len(windows) == 0 && e.Time+m.lateness <= m.watermark {
		m.late = append(m.late, e)
	}
}

func (m *windowModel) advance(watermark int64) {
	for _, w := range m.live {
		if !m.due(w) && w.End-1 <= watermark {
			m.fired = append(m.fired, w)
		}
	}
	m.watermark = max(m.watermark, watermark)
	m.live = slices.DeleteFunc(m.live, m.expired)
}

// drain empties a list, and returns what it held.
func drain[T any](list *[]T) (held []T) {
	held = *list
	*list = nil
	return held
}

// arrivals makes events that are mostly in order. They start before time zero.
type arrivals struct {
	trial
	id    int
	front int64
}

func (a *arrivals) next() event {
	a.id++
	a.front += pick[int64](a.trial, 0, 0, 1, 1, 2, 3, 12)
	return event{pick(a.trial, keys...), a.id, a.front - 100 - pick(a.trial, 0, 0, a.Int64N(8), a.Int64N(50))}
}
