//go:build soak

// Package probe lets the soak look inside nodes and workers. The soak links it into the weir that it builds, and no other has it.
package probe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

const (
	// FolderVariable names the folder in which a process answers Signal, with its Vitals in a file named after its id.
	FolderVariable = "WEIR_SOAK_VITALS"
	// PlantVariable lists leaks for nodes and workers to have, which show that the soak finds them.
	PlantVariable = "WEIR_SOAK_PLANT"
	// Signal asks a process for its Vitals.
	Signal = syscall.SIGUSR1
)

// Vitals are what only a process itself knows. The profiles say where a leak or a hang is.
type Vitals struct {
	Goroutines          int
	LiveHeap            uint64
	Stacks, HeapProfile []byte
}

// Start answers every Signal from now on.
func Start() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, Signal)
	go func() {
		for range asked {
			answer, _ := json.Marshal(measure())
			_ = renameio.WriteFile(filepath.Join(os.Getenv(FolderVariable), strconv.Itoa(os.Getpid())), answer, 0o600) // the soak misses it
		}
	}()
	if plants := os.Getenv(PlantVariable); plants != "" {
		go leak(plants)
	}
}

func measure() Vitals {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	var stacks, heap bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
	_ = pprof.Lookup("heap").WriteTo(&heap, 0)
	return Vitals{runtime.NumGoroutine(), memory.HeapAlloc, stacks.Bytes(), heap.Bytes()}
}

// leak loses one of each thing a second.
func leak(plants string) {
	var memory [][]byte
	for now := range time.Tick(time.Second) {
		for plant := range strings.SplitSeq(plants, ",") {
			switch plant {
			case "goroutine":
				go func() { select {} }()
			case "file":
				_, _ = syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
			case "memory":
				memory = append(memory, bytes.Repeat([]byte{1}, 512<<10))
			case "folder":
				if len(os.Args) > 3 && os.Args[2] == "--data-dir" {
					_ = os.Mkdir(filepath.Join(os.Args[3], "workers", fmt.Sprint("leaked-", now.Unix())), 0o700)
				}
			}
			runtime.KeepAlive(memory)
		}
	}
}
