package jobs

import (
	"log"
	"os"
	"strings"
	"testing"
)

func TestOutsideAWorkerATasksLoggerIsTheDefaultOne(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	Task{UID: "totals", Subtask: 2, Attempt: 1}.Logger().Warn("odd", "user", "ann")
	if want := "WARN odd subtask=2 attempt=1 operator=totals user=ann\n"; !strings.HasSuffix(logged.String(), want) {
		t.Fatalf("got %q", &logged)
	}
}
