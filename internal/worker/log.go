package worker

import (
	"log/slog"
	"os"

	"github.com/weir-io/weir/internal/logs"
)

// StartLog makes this process's standard error a stream of entries for its supervisor. It is called before Run.
func StartLog() {
	least := logs.Info
	_ = least.UnmarshalText([]byte(os.Getenv(logs.LevelVariable)))
	slog.SetDefault(slog.New(logs.NewHandler(os.Stderr, least)))
}
