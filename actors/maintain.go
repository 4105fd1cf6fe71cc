package actors

import (
	"runtime"
	"time"
)

const (
	// For a while after a barrier records cost most, since each has its row encoded first.
	costlyAfterBarrier = 500 * time.Millisecond
	// A subtask counts as busy for so long after it has taken input.
	busyAfterInput = 2 * time.Millisecond
)

// maintain gives keyed state as much time as the last message has had, and comes back for more.
// So a snapshot is encoded in short steps between records, and soon even beside a slow operator.
// While records cost most it takes an eighth of that, and comes back only once they pause.
func (s *subtask) maintain(allowed time.Duration) error {
	more, err := s.chain.Maintain()
	if !more {
		return err
	}
	began := time.Now()
	givesWay := began.Sub(s.frozenAt) < costlyAfterBarrier && began.Sub(s.inputAt) < busyAfterInput
	if givesWay {
		allowed /= 8
	} else {
		allowed = max(allowed, 200*time.Microsecond)
	}
	for more && time.Since(began) < allowed && s.urgent.Load() == 0 {
		more, err = s.chain.Maintain()
	}
	switch {
	case !more:
	case givesWay && s.resumption == nil:
		s.resumption = time.AfterFunc(busyAfterInput, s.wake)
	case givesWay:
		s.resumption.Reset(busyAfterInput)
	default:
		runtime.Gosched() // other subtasks may have records
		s.wake()
	}
	return err
}
