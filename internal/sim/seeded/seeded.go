// Package seeded runs ordinary Go code so that one seed decides all that it does.
//
// Within Run the clock is that of testing/synctest, and moves only when no goroutine can run. The seed picks
// the next goroutine, the case of a select, the order of equal timers and of a map's entries, and the numbers of
// math/rand and crypto/rand. One goroutine runs at a time, and gives way only where it blocks, sends or selects.
//
// The code must make no system call, and must not range over a map of more than eight pointers.
// Run works only in a program that was built with the runtime of package overlay.
package seeded

import (
	"errors"
	"runtime"
	"runtime/debug"
)

// schedulerCalls are the functions that package overlay adds to the runtime.
type schedulerCalls struct {
	run                        func(seed uint64, f func()) (steps uint64, returned bool)
	newProcess, currentProcess func() uint32
	spawn                      func(process uint32, f func())
	freeze, thaw, kill         func(process uint32)
}

var scheduler schedulerCalls

// Run calls f, and returns how often goroutines were switched. The goroutines that are left when f returns are discarded.
// It turns the collector off for good, so the caller collects between runs.
func Run(seed uint64, f func()) (steps uint64, err error) {
	if scheduler.run == nil {
		return 0, errors.New("this program was built without the simulator's runtime; use make sim")
	}
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	steps, returned := scheduler.run(seed, f)
	if !returned {
		return steps, errors.New("every goroutine is blocked, and no timer is set")
	}
	return steps, nil
}

// Process is a set of goroutines that freeze and die together. A goroutine, and the function of a timer,
// belongs to the process that started it. The zero Process is that of Run's function.
type Process uint32

// NewProcess returns a process with no goroutine.
func NewProcess() Process { return Process(scheduler.newProcess()) }

// Current returns the caller's process.
func Current() Process { return Process(scheduler.currentProcess()) }

// Go runs f on a new goroutine of p.
func (p Process) Go(f func()) { scheduler.spawn(uint32(p), f) }

// Freeze is SIGSTOP. If the caller belongs to p, it returns only after Thaw.
func (p Process) Freeze() { scheduler.freeze(uint32(p)) }

// Thaw is SIGCONT.
func (p Process) Thaw() { scheduler.thaw(uint32(p)) }

// Kill is SIGKILL: no deferred call runs. If the caller belongs to p, it does not return.
func (p Process) Kill() { scheduler.kill(uint32(p)) }
