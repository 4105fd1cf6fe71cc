package e2e

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/usertotals"
)

func init() {
	testJobs["test:cuttable"] = func(j *jobs.Job) {
		go obeyNetworkCues()
		usertotals.Job(j)
	}
}

// obeyNetworkCues has one worker break the connections on which the others send to it, until it is replaced.
// "stall" drops all that arrives on them. "cut" does so for a moment, so that something is lost, and closes them.
func obeyNetworkCues() {
	dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	for cut, stall := false, false; ; time.Sleep(10 * time.Millisecond) {
		if cut, stall = cut || os.Remove("cut") == nil, stall || os.Remove("stall") == nil; !cut && !stall {
			continue
		}
		connections := acceptedConnections()
		for _, fd := range connections {
			_ = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll)
		}
		time.Sleep(300 * time.Millisecond)
		for i := 0; cut && i < len(connections); i++ {
			_ = unix.Shutdown(connections[i], unix.SHUT_RDWR)
		}
	}
}

func acceptedConnections() (descriptors []int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	ports := map[int]int{}
	listening := 0
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		name, _ := unix.Getsockname(fd)
		if local, ok := name.(*unix.SockaddrInet4); !ok {
			continue
		} else if accepts, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); accepts == 1 {
			listening = local.Port
		} else {
			ports[fd] = local.Port
		}
	}
	for fd, port := range ports {
		if port == listening {
			descriptors = append(descriptors, fd)
		}
	}
	return descriptors
}
