package process

import (
	"bytes"
	"fmt"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/weir-io/weir/internal/wire"
)

// profile answers beside the job's code, which may well be stuck.
func profile(asked *wire.Profile) *wire.Event {
	var content bytes.Buffer
	answer := &wire.Profiled{Request: asked.Request}
	if err := writeProfile(&content, asked); err != nil {
		answer.Error = err.Error()
	}
	answer.Content = content.Bytes()
	return &wire.Event{Event: &wire.Event_Profiled{Profiled: answer}}
}

func writeProfile(to *bytes.Buffer, asked *wire.Profile) error {
	switch asked.Kind {
	case "cpu":
		if err := pprof.StartCPUProfile(to); err != nil {
			return err
		}
		time.Sleep(time.Duration(asked.Nanos))
		pprof.StopCPUProfile()
		return nil
	case "heap":
		runtime.GC() // or it would be as old as the last collection
		fallthrough
	case "goroutine":
		return pprof.Lookup(asked.Kind).WriteTo(to, 0)
	}
	return fmt.Errorf("there is no profile %q; choose cpu, heap or goroutine", asked.Kind)
}
