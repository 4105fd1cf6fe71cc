package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/racetest"
)

var anonymousKilobytes = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)

// watchMemory samples a job's worker until that ends. The function that it returns
// waits for this, and checks that the worker never had more than so many MiB.
func (u *user) watchMemory(id string) (mustHaveStayedUnder func(mebibytes int)) {
	u.t.Helper()
	pid := u.awaitState(id, job.Running).PIDs[0]
	most := u.anonymousMemory(pid) >> 10
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for ; ; time.Sleep(10 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			found := anonymousKilobytes.FindSubmatch(status)
			if found == nil {
				return
			}
			kilobytes, _ := strconv.Atoi(string(found[1]))
			most = max(most, kilobytes)
		}
	}()
	return func(mebibytes int) {
		u.t.Helper()
		<-ended
		if racetest.Enabled {
			mebibytes *= 5
		}
		u.t.Logf("RssAnon reached %d MiB, of %d", most>>10, mebibytes)
		if most>>10 > mebibytes {
			u.t.Error("the worker took too much memory")
		}
	}
}

// scaled is a size, made smaller for the race detector.
func scaled(n int64) int64 {
	if racetest.Enabled {
		return n / 10
	}
	return n
}
