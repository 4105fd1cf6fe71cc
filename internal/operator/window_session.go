package operator

import (
	"slices"
	"sort"

	"github.com/weir-io/weir/store"
)

// session is one of a key's live sessions, which are stored together in the order of time.
type session[Acc any] struct {
	First, Last int64
	Fired       bool
	Acc         Acc
}

type sessions[In, Acc any] struct {
	windowing[In, Acc]
	live   *store.Table[[]session[Acc]]
	wakeup *wakeup
}

func declareSessions[In, Acc any](w Windows) *State {
	state, live := declare[[]session[Acc]](windowsState, WindowsKind, true)
	state.open = func(l *Local) opened {
		s := &sessions[In, Acc]{windowing: newWindowing[In, Acc](l, w), live: table(l, windowsState, store.Shape{}, live)}
		s.wakeup = newWakeup(l, w.Domain, s.wake)
		s.live.OnLoad = func([]byte) {
			all, _ := s.live.Peek()
			s.schedule(all)
		}
		return Windower[In, Acc](s)
	}
	return state
}

func (s *sessions[In, Acc]) Add(record In) error {
	t := s.timeOfRecord()
	merged := session[Acc]{First: t, Last: Later(t, s.Size-1)}
	all, _ := s.live.Peek()
	// Those from start up to end overlap or touch the record's own.
	start := sort.Search(len(all), func(i int) bool { return Later(all[i].Last, 1) >= t })
	end := start
	for end < len(all) && all[end].First <= Later(merged.Last, 1) {
		end++
	}
	if start == end && s.expired(merged.Last) {
		s.Late(record)
		return nil
	}
	live, _ := s.live.Edit()
	for i, old := range (*live)[start:end] {
		if merged.First, merged.Last = min(merged.First, old.First), max(merged.Last, old.Last); i == 0 {
			merged.Acc = old.Acc
		} else if err := s.Merge(&merged.Acc, old.Acc); err != nil {
			return err
		}
	}
	*live = slices.Replace(*live, start, end, merged)
	grown := &(*live)[start]
	if err := s.WindowFuncs.Add(&grown.Acc, record); err != nil {
		return err
	}
	if grown.Fired = grown.Last <= s.passed(); grown.Fired {
		s.fire(grown.First, grown.Last, &grown.Acc)
	}
	s.wakeup.by(s.nextAlarm(grown.Last, grown.Fired))
	return nil
}

func (s *sessions[In, Acc]) wake() {
	live, _ := s.live.Edit()
	for i := 0; i < len(*live) && (*live)[i].Last <= s.passed(); i++ {
		if due := &(*live)[i]; !due.Fired {
			due.Fired = true
			s.fire(due.First, due.Last, &due.Acc)
		}
	}
	for len(*live) > 0 && s.expired((*live)[0].Last) {
		(*live)[0], *live = session[Acc]{}, (*live)[1:]
	}
	if s.schedule(*live); len(*live) == 0 {
		s.live.Delete()
	}
}

// schedule wakes the key when its oldest session is to be forgotten, or the next is to fire.
func (s *sessions[In, Acc]) schedule(live []session[Acc]) {
	for i := range live {
		if i == 0 || !live[i].Fired {
			s.wakeup.by(s.nextAlarm(live[i].Last, live[i].Fired))
		}
		if !live[i].Fired {
			return
		}
	}
}
