package e2e

import (
	"crypto/tls"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/testport"
)

func TestANodeThatDoesNotFitIsRefusedAtOnce(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFleet("node", "/proc/self/cwd/shared", 1) // another folder for a node that is started elsewhere
	first := f.members[0]
	otherBuild := u.path("other-weir")
	u.tool(".", "sh", "-c", `cp "$0" other-weir && echo >> other-weir`, u.weir) // a file that this process had written might still be open in a child
	for name, c := range map[string]struct {
		change func(newcomer *user) (flags string)
		says   []string
	}{
		"storage":   {func(n *user) string { n.dir = t.TempDir(); return "" }, []string{"cannot use the storage", "not the storage that its other nodes see"}},
		"location":  {func(*user) string { return "--storage elsewhere" }, []string{"elsewhere", "/proc/self/cwd/shared"}},
		"build":     {func(n *user) string { n.weir = otherBuild; return "" }, []string{"build"}},
		"token":     {func(n *user) string { n.env = append(n.env, "WEIR_TOKEN=wrong"); return "" }, []string{"the token is wrong"}},
		"port":      {func(*user) string { return "--listen " + first.address }, []string{first.address, "already in use"}},
		"peer-port": {func(*user) string { return "--peer-port " + first.ports[1] }, []string{first.ports[1], "--peer-port"}},
		"used":      {func(n *user) string { n.write(filepath.Join("used", "work", "thesis"), ""); return "" }, []string{"would delete", "used/work"}},
		"folder":    {func(*user) string { return "--data-dir " + first.dir }, []string{first.dir}},
	} {
		newcomer := *f.user
		newcomer.env = slices.Clone(f.env)
		flags := c.change(&newcomer)
		u.mustFail(newcomer.try(argv(fmt.Sprintf("node --data-dir %s --listen 127.0.0.1:%d --storage %s --join %s %s", name, testport.Reserve(t), f.storage, first.address, flags))...), 1, c.says...)
	}
	if all := f.nodes(); len(all.Nodes) != 1 || all.CanLoseNode {
		t.Fatalf("the cluster is %+v", all)
	}
	u.mustFail(f.try("node", "--data-dir", "d", "--listen", "127.0.0.1:1"), 2, "--storage is missing")
}

func TestADeadVoterIsRemovedAndASpareTakesItsPlace(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFleet("node", "shared", 4)
	all := f.nodes().Nodes
	i := slices.IndexFunc(all, func(n cluster.Node) bool { return n.Voter && !n.Leader })
	if !slices.ContainsFunc(all, func(n cluster.Node) bool { return !n.Voter }) || all[i].API != f.members[i].address {
		t.Fatalf("the nodes are %+v", all)
	}
	f.mustFail(f.try("nodes", "remove", all[i].ID), 1)
	f.use(f.members[(i+1)%len(all)])
	f.members[i].kill()
	eventually(t, "the loss to be seen", func() bool { return !f.nodes().CanLoseNode })
	if listed := f.run("nodes"); !strings.Contains(listed, "cannot lose a node") {
		t.Fatalf("the nodes are listed so:\n%s", listed)
	}
	f.run("nodes", "remove", all[i].ID)
	f.mustFail(f.try(f.members[i].args()...), 1, "removed")
	f.members = slices.Delete(f.members, i, i+1)
	f.awaitWhole()
}

// listeningPorts returns the TCP ports on which a process listens.
func (u *user) listeningPorts(pid int) (ports []int) {
	u.t.Helper()
	var sockets []string
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		sockets = append(sockets, target)
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := os.ReadFile(table)
		for line := range strings.Lines(string(content)) {
			const listening = "0A"
			if columns := strings.Fields(line); columns[3] == listening && slices.Contains(sockets, "socket:["+columns[9]+"]") {
				host, hex, _ := strings.Cut(columns[1], ":")
				port, _ := strconv.ParseInt(hex, 16, 32)
				ports = append(ports, int(port))
				if host != "0100007F" {
					u.t.Errorf("port %d is bound to %s, and not to the host of --listen", port, host)
				}
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func TestNoPortOfANodeAnswersAStranger(t *testing.T) {
	u := newParallelUser(t)
	f := u.newFleet("node", "shared", 2)
	u.smallFeed(1)
	id := f.run(argv("run -d -p 2 user-totals --input events --output out --follow")...)
	var ports []int
	for _, pid := range append(f.awaitOn(id, 2).PIDs, f.members[0].process.cmd.Process.Pid, f.members[1].process.cmd.Process.Pid) {
		ports = append(ports, u.listeningPorts(pid)...)
	}
	if len(ports) != 10 {
		t.Fatalf("want one port of each worker and four of each node, and found %v", ports)
	}
	// This stranger has the certificate of a cluster of its own.
	other := u.newFleet("other", "shared", 1)
	certificate, err := tls.LoadX509KeyPair(other.path(other.members[0].dir, "tls", "node.pem"), other.path(other.members[0].dir, "tls", "node.key"))
	u.check(err)
	for _, port := range ports {
		address := fmt.Sprint("127.0.0.1:", port)
		if slices.ContainsFunc(f.members, func(m *member) bool { return m.address == address }) {
			for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/jobs": 401, "/v1/weir/nodes": 401, "/v1/weir/invitation": 401, "/workers": 401} {
				response, err := http.Get("http://" + address + path)
				u.check(err)
				if response.Body.Close() != nil || response.StatusCode != want {
					t.Errorf("%s answers %s", path, response.Status)
				}
			}
			continue
		}
		for _, offered := range []*tls.Certificate{{}, &certificate} {
			conn, err := tls.DialWithDialer(&net.Dialer{Timeout: patience}, "tcp", address, &tls.Config{
				InsecureSkipVerify: true, NextProtos: []string{"h2", "http/1.1"},
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return offered, nil },
			})
			if err == nil {
				u.check(conn.SetDeadline(time.Now().Add(patience)))
				_, err = conn.Read(make([]byte, 1))
				conn.Close()
			}
			if err == nil || os.IsTimeout(err) {
				t.Errorf("port %d did not hang up: %v", port, err)
			}
		}
	}
	f.run("savepoint", id)
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", f.awaitOn(id, 2).PIDs[0]))
	u.check(err)
	seen := string(environment) + f.members[0].log.String() + f.members[1].log.String() + f.run("history", "--json", id)
	u.check(filepath.WalkDir(u.dir, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() < 1<<20 {
			content, _ := os.ReadFile(path)
			seen += string(content)
		}
		return nil
	}))
	if strings.Contains(seen, clusterToken) {
		t.Error("the token is in a log, a file, a reply or a worker's environment")
	}
}
