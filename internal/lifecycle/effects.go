package lifecycle

import (
	"cmp"
	"errors"

	"github.com/weir-io/weir/internal/job"
)

// These are what the table's rows do. They see the state that the row leaves.

func emit(kind ActionKind) func(*Machine, Event) {
	return func(m *Machine, _ Event) { m.act(Action{Kind: kind}) }
}

func (m *Machine) act(a Action) { m.actions = append(m.actions, a) }

func takeOver(m *Machine, e Event) {
	m.established = true
	m.unclaimed = true
	m.between = job.Recovering
	if e.Move != NoMove {
		m.between = job.Moving
	}
	m.act(Action{Kind: Claim})
}

func noteClaimed(m *Machine, _ Event) {
	m.unclaimed = false
	m.restarts.consecutive = 0
}

func waitToClaim(m *Machine, e Event) {
	m.between = job.Recovering
	m.act(Action{Kind: WaitToClaim, Err: e.Err, Pause: m.restarts.nextPause()})
}

func refuseChange(m *Machine, e Event) { m.act(Action{Kind: Refuse, Err: m.whyNoChange(e.Change)}) }

func refuseSavepoint(m *Machine, e Event) {
	cause := ErrNotRunning
	if changeCanBeRolledBack(m, e) {
		cause = ErrChangeUnderWay
	} else if m.Phase() == job.Moving {
		cause = job.ErrMoving
	}
	m.act(Action{Kind: Refuse, Err: cause})
}

func prepare(m *Machine, e Event) {
	m.change = change{Change: e.Change, stage: preparing}
	m.act(Action{Kind: Prepare})
}

func notePrepared(m *Machine, _ Event) { m.change.stage = prepared }

func answerWithPlan(m *Machine, e Event) {
	if e.Err == nil {
		m.answer(Action{Outcome: Succeeded})
	} else {
		m.answer(Action{Outcome: Refused, Err: cmp.Or(m.change.failure, e.Err)})
	}
}

func refusePrepared(m *Machine, _ Event) { m.answer(Action{Outcome: Refused, Err: m.change.failure}) }

func saveForChange(m *Machine, _ Event) {
	m.change.stage = replacing
	m.act(Action{Kind: SaveForChange})
}

func answerSavepointFailed(m *Machine, e Event) {
	m.answer(Action{Outcome: SavepointFailed, Err: e.Err})
}

func deployChange(m *Machine, _ Event) {
	m.change.stage = trying
	m.move = NoMove
	m.act(Action{Kind: DeployChange})
}

func deploy(m *Machine, _ Event) {
	m.move = NoMove
	m.act(Action{Kind: Deploy})
}

func startProbation(m *Machine, _ Event) {
	m.act(Action{Kind: Run})
	m.act(Action{Kind: StartProbation, Pause: m.change.Probation})
}

func runCommitted(m *Machine, _ Event) {
	if !m.change.HasProbation {
		m.act(Action{Kind: Run})
	}
	m.established = true
	m.answer(Action{Outcome: Succeeded})
}

func runAgain(m *Machine, _ Event) {
	m.act(Action{Kind: Run})
	if m.change.stage == rollingBack {
		m.answer(Action{Outcome: RolledBack, Err: m.change.failure})
	}
}

// answer ends the change. A job that is not established ends with it.
func (m *Machine) answer(a Action) {
	a.Kind = Answer
	m.change = change{}
	m.act(a)
	if !m.established {
		m.beginEnding(a.Err)
	}
}

func abortWithError(m *Machine, e Event) { m.abort(e.Err) }
func abortForMove(m *Machine, _ Event)   { m.abort(errNodeLeaving) }

func abortForStop(m *Machine, _ Event) {
	m.act(Action{Kind: RetryAfterChange})
	m.abort(errStopWanted)
}

// abort gives up the change, if there is one. The first cause counts.
func (m *Machine) abort(cause error) {
	if m.change.stage == noChange || m.change.failure != nil {
		return
	}
	m.change.failure = cause
	switch m.change.stage {
	case preparing:
		m.act(Action{Kind: CancelPrepare, Err: cause})
	case trying:
		m.act(Action{Kind: StopAttempt, Err: cause})
	}
}

// rollBack costs the job no restart and no pause.
func rollBack(m *Machine, e Event) {
	m.change.stage = rollingBack
	m.change.failure = cmp.Or(m.change.failure, e.Err)
	if !m.established {
		m.beginEnding(m.change.failure)
	}
}

func noteMove(m *Machine, e Event)   { m.move = max(m.move, e.Move) }
func giveUpMove(m *Machine, _ Event) { m.move = NoMove }

func saveForMove(m *Machine, _ Event) {
	m.between = job.Moving
	m.act(Action{Kind: SaveForMove, HandsOver: m.move.handsOver()})
}

func moveWithoutCheckpoint(m *Machine, _ Event) { m.act(Action{Kind: StopAttempt, Err: job.ErrMoving}) }

func noteProgress(m *Machine, _ Event) { m.restarts.checkpointCompleted() }

func restartOrFail(m *Machine, e Event) {
	pause, err := m.restarts.after(e.Err, e.Panic)
	if err != nil {
		m.beginEnding(err)
		return
	}
	m.between = job.Recovering
	m.act(Action{Kind: Wait, Err: e.Err, Pause: pause})
	if m.change.stage == rollingBack {
		m.answer(Action{Outcome: NotBackYet, Err: m.change.failure, RestartErr: e.Err})
	}
}

// finish follows an attempt whose last checkpoint is committed. That outweighs a cancellation, and commits a change that was being tried.
func finish(m *Machine, _ Event) {
	if m.change.stage == trying {
		m.established = true
		m.answer(Action{Outcome: Succeeded})
	}
	m.beginEnding(nil)
	m.endCause = nil
}

// endAtOnce leaves no moment at which the job's record could say that it is to be kept running.
func endAtOnce(m *Machine, e Event) {
	m.established = true
	m.beginEnding(e.Err)
}

func endWithError(m *Machine, e Event)         { m.beginEnding(e.Err) }
func cancel(m *Machine, e Event)               { m.interrupt(e.Err) }
func interruptForHandOver(m *Machine, _ Event) { m.interrupt(ErrHandedOver) }

func (m *Machine) interrupt(cause error) {
	m.act(Action{Kind: Interrupt, Err: cause})
	if m.change.stage != noChange {
		m.change.failure = cmp.Or(m.change.failure, cause)
	}
	m.beginEnding(cause)
}

// beginEnding sees to it that no further attempt begins. The first cause counts.
func (m *Machine) beginEnding(cause error) {
	if !m.ending {
		m.ending = true
		m.endCause = cause
		m.abort(job.ErrEnded)
	}
}

func end(m *Machine, _ Event) {
	last := Finish
	outcome := JobEnded
	if !m.established {
		last = Abandon
	} else if errors.Is(m.endCause, ErrHandedOver) {
		last = HandOver
		outcome = HandedOver
	}
	m.act(Action{Kind: last, Err: m.endCause})
	if m.change.stage != noChange {
		m.answer(Action{Outcome: outcome, Err: m.change.failure})
	}
}
