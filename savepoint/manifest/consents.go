package manifest

import (
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/wire"
)

// convertConsentFlags turns the flag spellings that earlier releases stored into the launch's Spent.
func convertConsentFlags(launch *wire.Launch) {
	if len(launch.GetConsents()) == 0 {
		return
	}
	launch.Spent = &wire.Consents{
		DropUnclaimed:   slices.Contains(launch.Consents, "--allowNonRestoredState"),
		ResetWatermarks: slices.Contains(launch.Consents, "--reset-watermarks"),
		AssumeCommitted: slices.Contains(launch.Consents, "--assume-committed"),
	}
	for _, flag := range launch.Consents {
		if name, isDrop := strings.CutPrefix(flag, "--drop "); isDrop {
			launch.Spent.Drop = append(launch.Spent.Drop, name)
		}
	}
	launch.Consents = nil
}
