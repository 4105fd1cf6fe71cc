// Package racetest tells tests whether they run under the race detector.
package racetest

import (
	"runtime/debug"
	"slices"
)

// Enabled says that they do, and so take several times the time and the memory.
var Enabled = func() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()
