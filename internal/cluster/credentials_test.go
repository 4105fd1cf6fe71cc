package cluster

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"testing"
	"time"
)

// answers reports whether a server sends anything to a client that is set up so.
func answers(t *testing.T, address string, config *tls.Config, protocol string) bool {
	plain, err := net.Dial("tcp", address)
	must(t, err)
	config = config.Clone()
	config.NextProtos = []string{protocol}
	conn := tls.Client(plain, config)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	if protocol != "h2" { // in which the server speaks first
		_, _ = io.WriteString(conn, "GET /version HTTP/1.1\r\nHost: node\r\n\r\n")
	}
	n, _ := conn.Read(make([]byte, 1))
	return n > 0
}

func TestNoPortAnswersWithoutAClusterCertificate(t *testing.T) {
	t.Parallel()
	m := start(t, configure(t, nil))
	server := &http.Server{Handler: http.NotFoundHandler(), ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(m.Peers()) }()
	defer server.Close()

	member, err := m.Credentials().TLS()
	must(t, err)
	anonymous := member.Clone()
	anonymous.Certificates = nil
	other, err := newAuthority("another token", m.ClusterID())
	must(t, err)
	issued, err := other.issue(m.ID())
	must(t, err)
	issued.Authority = m.Credentials().Authority
	stranger, err := issued.TLS()
	must(t, err)

	p := m.folder.read().Ports
	for port, protocol := range map[int]string{p.Peer: "http/1.1", p.Raft: "http/1.1", p.Etcd: "h2"} {
		for name, config := range map[string]*tls.Config{"member": member, "anonymous": anonymous, "stranger": stranger} {
			if got := answers(t, m.address(port), config, protocol); got != (name == "member") {
				t.Errorf("port %d of %+v answers a %s client: %t", port, p, name, got)
			}
		}
	}
	info, err := os.Stat(m.folder.path(keyFile))
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the key's mode is %v", info.Mode())
	}
}

// Were this to change, every data folder would refuse its own token.
func TestTheAuthorityOfATokenNeverChanges(t *testing.T) {
	a, err := newAuthority("token", "cluster")
	must(t, err)
	if got, want := a.fingerprint(), "66f3383371f4c92657d8a6beec8321c2950d4706635c417da7ba4c66f0c846f9"; got != want {
		t.Errorf("the fingerprint is %s, want %s", got, want)
	}
}
