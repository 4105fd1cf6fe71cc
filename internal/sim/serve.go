package main

import (
	"encoding/json"
	"io"
	"os"
	"runtime"
	"strconv"

	"github.com/weir-io/weir/internal/sim/world"
)

// serve runs seeds in this process, and prints each one's result as a line of JSON. Traces go to stderr.
func serve(seeds []string) error {
	trace := io.Discard
	if *tracing {
		trace = os.Stderr
	}
	results := json.NewEncoder(os.Stdout)
	for _, text := range seeds {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return err
		}
		if err := results.Encode(world.Run(seed, trace)); err != nil {
			return err
		}
		runtime.GC()
	}
	return nil
}
