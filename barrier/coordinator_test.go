package barrier

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// Each line of a script is an event, then "->" and the actions that it must cause.
var scripts = map[string]string{
	"a checkpoint commits only after it is complete": `
		tick -> prepare
		tick ->
		prepared 1 -> trigger 1
		ack 1 0 ->
		ack 1 0 ->
		committed 1 1 ->
		ack 1 1 -> complete 1
		completed 1 -> commit 1
		committed 1 0 ->
		committed 1 1 -> record 1
		recorded 1 -> answer 1
		tick -> prepare`,
	"replies to a declined checkpoint do not count for the next": `
		tick -> prepare
		prepared 1 -> trigger 1
		ack 1 0 ->
		declined 1 -> answer 1 failed, release 1
		tick -> prepare
		prepared 2 -> trigger 2
		ack 1 1 ->
		declined 1 ->
		ack 2 1 ->
		ack 2 0 -> complete 2`,
	"a timeout cannot undo a checkpoint that is being completed": `
		tick -> prepare
		prepared 1 -> trigger 1
		ack 1 0 ->
		ack 1 1 -> complete 1
		declined 1 ->
		completed 1 -> commit 1`,
	"a stop waits its turn, and ends the job after its commits": `
		tick -> prepare
		stop 7 ->
		savepoint 8 ->
		prepared 0 fail -> answer failed, prepare #7
		prepared 2 -> trigger 2 #7
		ack 2 0 ->
		ack 2 1 -> complete 2 #7
		completed 2 -> commit 2 #7
		committed 2 0 ->
		committed 2 1 -> record 2 #7
		recorded 2 -> answer 2 #7, answer #8 failed, end 2 #7
		tick ->
		savepoint 9 -> answer #9 failed`,
	"a stop whose metadata fails lets the job run on": `
		stop 7 -> prepare #7
		prepared 1 -> trigger 1 #7
		ack 1 0 ->
		ack 1 1 -> complete 1 #7
		completed 1 fail -> answer 1 #7 failed, release 1 #7
		tick -> prepare`,
	"a stop whose savepoint fails after the commits lets the job run on": `
		stop 7 -> prepare #7
		prepared 1 -> trigger 1 #7
		ack 1 0 ->
		ack 1 1 -> complete 1 #7
		completed 1 -> commit 1 #7
		committed 1 0 ->
		committed 1 1 -> record 1 #7
		recorded 1 fail -> answer 1 #7 failed, release 1 #7
		tick -> prepare`,
	"a stop whose commits are overdue lets the job run on, and they do not count for the next": `
		stop 7 -> prepare #7
		prepared 1 -> trigger 1 #7
		overdue 1 ->
		ack 1 0 ->
		ack 1 1 -> complete 1 #7
		completed 1 -> commit 1 #7
		committed 1 0 ->
		declined 1 ->
		overdue 1 -> answer 1 #7 failed, release 1 #7
		tick -> prepare
		prepared 2 -> trigger 2
		committed 1 1 ->`,
	"a failed drain fails the attempt": `
		drain 0 -> prepare
		prepared 1 -> trigger 1
		declined 1 -> answer 1 failed, fail 1 failed
		tick ->`,
}

func TestCoordinator(t *testing.T) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			c := NewCoordinator(2)
			for line := range strings.Lines(strings.TrimSpace(script)) {
				event, want, _ := strings.Cut(line, "->")
				if got := describe(play(c, strings.Fields(event))); got != strings.TrimSpace(want) {
					t.Fatalf("%s caused %q", strings.TrimSpace(line), got)
				}
			}
		})
	}
}

func TestAFailedDrainDoesNotPassOnTheKindOfItsCause(t *testing.T) {
	damaged := errors.New("a run is damaged")
	c := NewCoordinator(1)
	c.Request(Request{Kind: Drain})
	actions := c.Prepared(1, damaged)
	if last := actions[len(actions)-1]; last.Step != Fail || errors.Is(last.Err, damaged) || !strings.Contains(last.Err.Error(), damaged.Error()) {
		t.Errorf("got %+v, want a failure with only the words of its cause", last)
	}
}

func play(c *Coordinator, words []string) []Action {
	words = append(words, "", "")
	n, _ := strconv.ParseUint(words[1], 10, 64)
	subtask, _ := strconv.Atoi(words[2])
	var err error
	if words[2] == "fail" {
		err = errors.New("disk full")
	}
	return map[string]func() []Action{
		"tick":      c.Tick,
		"savepoint": func() []Action { return c.Request(Request{n, Continue}) },
		"stop":      func() []Action { return c.Request(Request{n, Stop}) },
		"drain":     func() []Action { return c.Request(Request{n, Drain}) },
		"prepared":  func() []Action { return c.Prepared(n, err) },
		"ack":       func() []Action { return c.Acknowledged(n, subtask) },
		"declined":  func() []Action { return c.Declined(n, errors.New("timed out")) },
		"completed": func() []Action { return c.Completed(n, err) },
		"committed": func() []Action { return c.Committed(n, subtask) },
		"overdue":   func() []Action { return c.CommitOverdue(n, errors.New("timed out")) },
		"recorded":  func() []Action { return c.CommitRecorded(n, err) },
	}[words[0]]()
}

func describe(actions []Action) string {
	names := strings.Fields("- prepare trigger complete commit record release answer end fail")
	var all []string
	for _, a := range actions {
		text := names[a.Step]
		if a.Barrier.ID != 0 {
			text += fmt.Sprint(" ", a.Barrier.ID)
		}
		if a.Token != 0 {
			text += fmt.Sprint(" #", a.Token)
		}
		if a.Err != nil {
			text += " failed"
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}
