package e2e

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// Go sends nothing for 127.0.0.1 or "localhost" to a proxy, but takes this spelling for another host.
const proxiedLoopback = "LocalHost"

// behindProxy gives the user a proxy that refuses everything, and returns the hosts that it was asked for.
func (u *user) behindProxy() (asked *sharedBuffer) {
	asked = new(sharedBuffer)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = asked.Write([]byte(r.Host + "\n"))
		w.WriteHeader(http.StatusForbidden)
	}))
	u.t.Cleanup(proxy.Close)
	u.env = append(u.env, "HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	return asked
}

func TestNodesReachEachOtherPastAProxy(t *testing.T) {
	u := newParallelUser(t)
	asked := u.behindProxy()
	events := u.smallFeed(1)
	f := u.newFleet("node", "shared", 0)
	for range 3 {
		m := f.add()
		m.ports = append(m.ports, "--advertise", proxiedLoopback)
		m.start()
	}
	f.use(f.members[2])
	eventually(t, "three nodes to vote", func() bool {
		if hosts := asked.String(); hosts != "" {
			t.Fatalf("the proxy was asked for %s", hosts)
		}
		return f.nodes().CanLoseNode
	})
	f.run(argv("run -p 3 user-totals --input events --output out")...)
	u.mustHaveCommitted(events.want, "out")
	if asked.String() != "" {
		t.Errorf("the proxy was asked for %s", asked)
	}
}

func TestANodeReachesItsBucketThroughAProxy(t *testing.T) {
	u := newParallelUser(t)
	asked := u.behindProxy()
	m := u.newFleet("node", "s3://bucket/", 0).add()
	endpoint := strings.Replace(m.address, "127.0.0.1", proxiedLoopback, 1)
	m.fleet.env = slices.Concat(m.fleet.env, []string{"AWS_ENDPOINT_URL=http://" + endpoint, "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret"})
	u.mustFail(m.fleet.try(m.args()...), 1, "cannot use the storage")
	if !strings.Contains(asked.String(), endpoint) {
		t.Errorf("the proxy was asked for %q", asked)
	}
}
