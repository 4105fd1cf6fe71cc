package lifecycle

// transition is one row of the table. When and do may be nil.
type transition struct {
	from state
	on   EventKind
	when func(*Machine, Event) bool
	to   state
	do   func(*Machine, Event)
}

// unchanged is the target of a transition that stays in its state.
const unchanged state = 0

// transitions is the whole lifecycle. The first row that fits is taken.
var transitions = []transition{
	// How a supervisor comes by a job, other than through its first change.
	{stopped, TakenOver, succeeded, claiming, takeOver},
	{stopped, TakenOver, nil, unchanged, endAtOnce},
	{stopped, InputEnded, nil, unchanged, endAtOnce},
	{claiming, Claimed, succeeded, stopped, noteClaimed},
	{claiming, Claimed, failedForGood, stopped, endWithError},
	{claiming, Claimed, nil, waiting, waitToClaim},

	// Requests.
	{notEnded | ended, ChangeRequested, changeIsRefused, unchanged, refuseChange},
	{notEnded, ChangeRequested, nil, unchanged, prepare},
	{notEnded, AbortRequested, nil, unchanged, abortWithError},
	{notEnded, StopRequested, changeCanBeRolledBack, unchanged, abortForStop},
	{running, StopRequested, hasNoChange, unchanged, emit(TakeSavepoint)},
	{running, SavepointRequested, hasNoChange, unchanged, emit(TakeSavepoint)},
	{notEnded | ended, StopRequested, nil, unchanged, refuseSavepoint},
	{notEnded | ended, SavepointRequested, nil, unchanged, refuseSavepoint},
	{notEnded, MoveRequested, moveIsAccepted, unchanged, noteMove},
	{notEnded, CancelRequested, isNotEnding, unchanged, cancel},

	// The steps of a change. Those that no event sets off are further down.
	{notEnded, Prepared, changeStopsAtItsPlan, unchanged, answerWithPlan},
	{notEnded, Prepared, nil, unchanged, notePrepared},
	{saving, Saved, succeeded, stopping, nil},
	{saving, Saved, nil, running, answerSavepointFailed},
	{deploying, Deployed, attemptIsBeingStopped, unchanged, nil},
	{deploying, Deployed, changeNeedsProbation, onProbation, startProbation},
	{deploying, Deployed, changeIsBeingTried, committing, emit(CommitVersion)},
	{deploying, Deployed, nil, running, runAgain},
	{onProbation, TimerFired, attemptIsBeingStopped, unchanged, nil},
	{onProbation, TimerFired, nil, committing, emit(CommitVersion)},
	{committing, VersionCommitted, attemptIsBeingStopped, unchanged, nil},
	{committing, VersionCommitted, succeeded, running, runCommitted},
	{committing, VersionCommitted, nil, unchanged, abortWithError},

	// The steps of a move.
	{moving, Saved, succeeded, stopping, nil},
	{moving, Saved, moveIsOptional, running, giveUpMove},
	{moving, Saved, nil, unchanged, moveWithoutCheckpoint},

	// The end of an attempt. Saved always comes before it, which tells a stop for a change or a move from the end of the job.
	{stopping, AttemptEnded, nil, stopped, nil},
	{withAttempt, AttemptEnded, succeeded, stopped, finish},
	{withAttempt, AttemptEnded, isEnding, stopped, nil},
	{saving | moving, AttemptEnded, nil, stopped, nil},
	{withAttempt, AttemptEnded, changeIsBeingTried, stopped, rollBack},
	{withAttempt, AttemptEnded, nil, waiting, restartOrFail},
	{withAttempt, CheckpointCompleted, nil, unchanged, noteProgress},
	{waiting, TimerFired, nil, stopped, nil},

	// What follows with no event, the most urgent first.
	{notEnded, noEvent, preparedChangeIsAborted, unchanged, refusePrepared},
	{idle | claiming | deploying | onProbation, noEvent, mustHandOverNow, unchanged, interruptForHandOver},
	{idle, noEvent, canEnd, ended, end},
	{onProbation, noEvent, probationHoldsUpMove, unchanged, abortForMove},
	{running, noEvent, mustMove, moving, saveForMove},
	{running, noEvent, changeIsPrepared, saving, saveForChange},
	{stopped, noEvent, savedChangeIsAborted, unchanged, rollBack},
	{idle, noEvent, changeAwaitsDeploy, deploying, deployChange},
	{stopped, noEvent, mustClaim, claiming, emit(Claim)},
	{stopped, noEvent, mustRestart, deploying, deploy},
}
