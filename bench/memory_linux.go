package bench

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const sampleEvery = 20 * time.Millisecond

// watchMemory samples supervisors, and a worker of each, until stop is called. The kernel keeps a worker's
// resident peak, which has the pages of the executable that its supervisor shares. The anonymous peak is the highest sample.
func watchMemory(supervisors []int) (stop func() memory) {
	stopped := make(chan struct{})
	result := make(chan memory)
	go func() {
		var peak memory
		workers := make([]string, len(supervisors))
		for ticks := time.Tick(sampleEvery); ; {
			var now memory
			for i, supervisor := range supervisors {
				if workers[i] == "" {
					workers[i] = statusOfChild(supervisor)
				}
				s, w := readStatus("/proc/"+strconv.Itoa(supervisor)+"/status"), readStatus(workers[i])
				now = memory{now.resident + (s["RssAnon"]+max(s["RssFile"], w["VmHWM"]))<<10, now.anonymous + (s["RssAnon"]+w["RssAnon"])<<10}
				if w["PPid"] != int64(supervisor) {
					workers[i] = ""
				}
			}
			peak = peak.max(now)
			select {
			case <-ticks:
			case <-stopped:
				result <- peak
				return
			}
		}
	}()
	return func() memory {
		close(stopped)
		return <-result
	}
}

// statusOfChild returns the status file of a process's child, or "".
func statusOfChild(parent int) string {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		if file := dir + "/status"; readStatus(file)["PPid"] == int64(parent) {
			return file
		}
	}
	return ""
}

// readStatus returns the numbers in a status file, sizes in KiB. A process that is gone has none.
func readStatus(file string) map[string]int64 {
	content, _ := os.ReadFile(file)
	numbers := map[string]int64{}
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(line, ":")
		if n, err := strconv.ParseInt(strings.Trim(value, " \t\nkB"), 10, 64); err == nil {
			numbers[name] = n
		}
	}
	return numbers
}

// cpuTime is what the present threads of a supervisor and its worker have used.
func cpuTime(supervisor int) (total time.Duration) {
	for _, process := range []string{"/proc/" + strconv.Itoa(supervisor), filepath.Dir(statusOfChild(supervisor))} {
		threads, _ := filepath.Glob(process + "/task/*/schedstat")
		for _, thread := range threads {
			content, _ := os.ReadFile(thread)
			running, _, _ := strings.Cut(string(content), " ")
			nanos, _ := strconv.ParseInt(running, 10, 64)
			total += time.Duration(nanos)
		}
	}
	return total
}
