package worker

import (
	"log/slog"
	"os"
	"time"

	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/savepoint"
)

const restoringPause = 250 * time.Millisecond

// StartLog makes this process's standard error a stream of entries for its supervisor. It is called before Run.
func StartLog() {
	least := logs.Info
	_ = least.UnmarshalText([]byte(os.Getenv(logs.LevelVariable)))
	slog.SetDefault(slog.New(logs.NewHandler(os.Stderr, least)))
	go reportRestoring()
}

func reportRestoring() {
	var told uint64
	for range time.Tick(restoringPause) {
		if work := savepoint.WorkDone(); work.Entries > told {
			logs.WriteRestoring(os.Stderr, logs.Restoring{Entries: work.Entries - told, Of: work.Stored})
			told = work.Entries
		}
	}
}
