package lifecycle

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
)

var eventKinds = map[string]EventKind{
	"TakenOver": TakenOver, "InputEnded": InputEnded, "Change": ChangeRequested, "Abort": AbortRequested, "Savepoint": SavepointRequested,
	"Stop": StopRequested, "Move": MoveRequested, "Cancel": CancelRequested, "Claimed": Claimed, "Prepared": Prepared, "Deployed": Deployed,
	"VersionCommitted": VersionCommitted, "Saved": Saved, "CheckpointCompleted": CheckpointCompleted, "AttemptEnded": AttemptEnded, "TimerFired": TimerFired,
}

var actionNames = map[ActionKind]string{
	Refuse: "Refuse", TakeSavepoint: "TakeSavepoint", RetryAfterChange: "RetryAfterChange", Claim: "Claim", Prepare: "Prepare",
	CancelPrepare: "CancelPrepare", SaveForChange: "SaveForChange", SaveForMove: "SaveForMove", Deploy: "Deploy", DeployChange: "DeployChange",
	Run: "Run", StartProbation: "StartProbation", CommitVersion: "CommitVersion", Answer: "Answer", StopAttempt: "StopAttempt", Interrupt: "Interrupt",
	Wait: "Wait", WaitToClaim: "WaitToClaim", Finish: "Finish", HandOver: "HandOver", Abandon: "Abandon",
}

var outcomeNames = []string{"Succeeded", "Refused", "SavepointFailed", "RolledBack", "NotBackYet", "JobEnded", "HandedOver"}

var (
	moves   = map[string]Move{"Spread": Spread, "Rebalance": Rebalance, "WorkerLeaving": WorkerLeaving, "SupervisorLeaving": SupervisorLeaving}
	changes = map[string]Change{
		"run": {Cause: job.ByRun}, "rescale": {Cause: job.ByRescale}, "dry-run": {Cause: job.ByUpgrade, HasProbation: true, DryRun: true},
		"upgrade": {Cause: job.ByUpgrade, HasProbation: true, Probation: time.Second}, "resume": {Cause: job.ByResume, HasProbation: true, OnlyIfFailing: true},
	}
	namedErrors = map[string]error{
		"permanent": fault.Permanent(errors.New("permanent")), "cancelled": job.ErrCanceled, "ended": job.ErrEnded, "moving": job.ErrMoving,
		"handed-over": ErrHandedOver, "leaving": errNodeLeaving, "stop": errStopWanted,
		"under-way": ErrChangeUnderWay, "not-failing": ErrNotFailing, "not-running": ErrNotRunning,
	}
)

// parseEvent reads a kind, and perhaps one word: a change, a move or an error.
func parseEvent(t *testing.T, text string) Event {
	name, word, _ := strings.Cut(text, " ")
	e := Event{Kind: eventKinds[name], Change: changes[word], Move: moves[word], Err: namedErrors[word]}
	if e.Kind == noEvent {
		t.Fatalf("there is no event %q", name)
	}
	if word != "" && e.Err == nil && e.Move == NoMove && e.Kind != ChangeRequested {
		e.Err = errors.New(word)
	}
	return e
}

func describe(actions []Action) string {
	var all []string
	for _, a := range actions {
		words := []string{actionNames[a.Kind]}
		if a.Kind == Answer {
			words = append(words, outcomeNames[a.Outcome])
		}
		if a.Err != nil {
			words = append(words, nameOf(a.Err))
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, ", ")
}

func nameOf(err error) string {
	for name, known := range namedErrors {
		if errors.Is(err, known) {
			return name
		}
	}
	return err.Error()
}

// TestScripts runs those in testdata. A script begins with a line "# its name", and each line after that is one of:
//
//	EVENT > ACTION, ACTION    the event must give just those actions
//	is STATE PHASE            what users are told
//	running                   the four events that start a job
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for script := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n\n") {
			title, lines, _ := strings.Cut(script, "\n")
			t.Run(strings.TrimPrefix(title, "# "), func(t *testing.T) { runScript(t, lines) })
		}
	}
}

func runScript(t *testing.T, lines string) {
	const start = "Change run > Prepare\nPrepared > DeployChange\nDeployed > CommitVersion\nVersionCommitted > Run, Answer Succeeded"
	m := New(job.Unlimited)
	for line := range strings.SplitSeq(lines, "\n") {
		if line == "running" {
			for step := range strings.SplitSeq(start, "\n") {
				runLine(t, m, step)
			}
		} else {
			runLine(t, m, line)
		}
	}
}

func runLine(t *testing.T, m *Machine, line string) {
	t.Helper()
	if strings.HasPrefix(line, "is ") {
		if got := fmt.Sprint("is ", m.State(), " ", m.Phase()); got != line {
			t.Fatalf("the job %s, want: %s", got, line)
		}
		return
	}
	event, want, _ := strings.Cut(line, ">")
	if got := describe(m.Handle(parseEvent(t, strings.TrimSpace(event)))); got != strings.TrimSpace(want) {
		t.Fatalf("%s\ngave: %s", line, got)
	}
}
