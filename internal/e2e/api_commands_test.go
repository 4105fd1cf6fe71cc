package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

// withEnv returns the same user in a shell with more variables.
func (u user) withEnv(variables ...string) *user {
	u.env = slices.Concat(u.env, variables)
	return &u
}

func TestJobCommandsActAtAnAddress(t *testing.T) {
	u := newParallelUser(t)
	u.useAPITokens()
	f := u.smallFeed(2)
	s := f.serveFeed("-p 2 --name totals user-totals")
	far := u.withEnv("WEIR_HOME="+u.path("elsewhere"), "WEIR_ADDRESS="+s.url)
	if jobs := far.jobs(); len(jobs) != 1 || jobs[0].ID != s.id {
		t.Fatalf("the jobs are %+v", jobs)
	}
	path := far.run("savepoint", "--format", "native", "totals", "savepoints")
	if saved := far.inspect(path); saved.Kind != "native" {
		t.Fatalf("the savepoint is %+v", saved)
	}
	far.run("savepoint", "--dispose", path)
	far.mustFail(far.try("inspect", path), 1, path)
	far.mustSucceed(far.try("rescale", "-p", "3", s.id[:5]), "the plan for version 2")
	far.mustFail(far.try("upgrade", "--dry-run", "totals", "wordcount"), 1, "it would be refused")
	far.run("upgrade", "--probation", "0", "totals", "user-totals", "--rate", "99999")
	if history := far.run("history", "totals"); !strings.Contains(history, "version 3: current") || !strings.Contains(history, "99999") {
		t.Fatalf("the history is\n%s", history)
	}
	far.mustFail(far.try("stop", "nobody"), 1, "nobody")
	far.mustFail(far.try("rm", "totals"), 1)
	far.mustFail(far.try("nodes"), 1, "not a cluster")
	far.mustFail(far.try("run", "user-totals", "--input", "caf\xe9"), 2, "not UTF-8")
	far.mustFail(far.try("run", "--listen", "127.0.0.1:0", "user-totals"), 2, "--listen", "WEIR_ADDRESS")

	reader := far.withEnv("WEIR_TOKEN=" + apiReadToken)
	reader.run("list")
	reader.mustFail(reader.try("cancel", "totals"), 1, "only reads status")

	other := u.withEnv("WEIR_HOME="+u.path("elsewhere"), "WEIR_ADDRESS=127.0.0.1:0")
	f.finish("-s ? user-totals", other.run("stop", "totals", "-m", strings.TrimPrefix(s.url, "http://")))
	u.awaitNoProcesses()
	if log := u.contentOf("home/jobs/" + s.id + "/log"); strings.Contains(log, apiToken) || strings.Contains(log, apiReadToken) {
		t.Fatalf("the log holds a token:\n%s", log)
	}
	if _, err := os.Stat(u.path("elsewhere", "jobs")); err == nil {
		t.Fatal("the client made jobs of its own")
	}
}

func TestWrongAddressesAreRefusedByName(t *testing.T) {
	u := newParallelUser(t)
	notWeir := httptest.NewServer(nil)
	defer notWeir.Close()
	u.mustFail(u.try("list", "-m", notWeir.URL), 1, "404", "not as weir does")
	u.mustFail(u.try("list", "-m", ""), 2, "HOST:PORT")
	u.mustFail(u.try("nodes"), 2, "-m ADDR")
	u.mustFail(u.try("nodes", "remove"), 2, "remove ID")
	o := u.try("list", "-m", "http://me:secret@127.0.0.1:0")
	u.mustFail(o, 2, "WEIR_TOKEN")
	if strings.Contains(o.stderr, "secret") {
		t.Fatalf("the error repeats a password: %s", o.stderr)
	}
	o = u.try("list", "--json", "-m", "127.0.0.1:0")
	u.mustFail(o, 1, "127.0.0.1:0 does not answer")
	if !strings.Contains(o.stdout, `"code":"unavailable"`) {
		t.Fatalf("the JSON is %s", o.stdout)
	}
}

func TestListenerThatCannotBeHadLeavesNoJob(t *testing.T) {
	u := newParallelUser(t)
	u.smallFeed(1)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	u.check(err)
	defer taken.Close()
	for _, run := range []string{"run", "run -d"} {
		u.mustFail(u.try(argv(run+" --listen ? user-totals --input events", taken.Addr().String())...), 1, taken.Addr().String(), "in use")
	}
	u.mustFail(u.try(argv("run --listen 127.0.0.1:0 --tls-cert no.pem --tls-key no.key user-totals --input events")...), 1, "no.pem")
	u.mustFail(u.try(argv("run --insecure user-totals --input events")...), 2, "needs --listen")
	if jobs := u.jobs(); len(jobs) > 0 {
		t.Fatalf("jobs are left: %+v", jobs)
	}
}

func TestGeneratedTokenServesTheClientsOfItsHome(t *testing.T) {
	u := newParallelUser(t)
	u.env = append(u.env, "WEIR_TOKEN=")
	u.smallFeed(1)
	running := u.begin(argv("run --listen 127.0.0.1:0 user-totals --input events --output out --follow")...)
	id := u.newestJob().ID
	eventually(t, "the address", func() bool { return apiAnnouncement.MatchString(running.stderr.String()) })
	url := apiAnnouncement.FindStringSubmatch(running.stderr.String())[1]
	token := strings.TrimSpace(u.contentOf("home/token"))

	stranger := u.withEnv("WEIR_HOME=" + u.path("elsewhere"))
	stranger.mustFail(stranger.try("list", "-m", url), 1, "needs the API token", "WEIR_TOKEN")
	stranger.withEnv("WEIR_TOKEN="+token).run("list", "-m", url)
	u.mustFail(u.try("list", "-m", strings.Replace(url, "http", "https", 1)), 2, "does not serve TLS")
	u.run("cancel", "-m", url, id)
	o := running.wait()
	u.mustFail(o, 1, u.path("home", "token"), "cancelled")
	if strings.Contains(o.stderr+o.stdout, token) {
		t.Fatalf("the server printed its token:\n%s", o.stderr)
	}
}

func TestAPIOverTLSWithAPrivateCA(t *testing.T) {
	u := newParallelUser(t)
	u.useAPITokens()
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	u.check(err)
	u.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	u.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s := u.smallFeed(1).serveFeed("--tls-cert cert.pem --tls-key key.pem user-totals")

	u.mustFail(u.try("list", "-m", s.url), 1, "is not trusted", "SSL_CERT_FILE")
	u.mustFail(u.try("list", "-m", strings.TrimPrefix(s.url, "https://")), 2, "write its address as "+s.url)
	trusting := u.withEnv("SSL_CERT_FILE=" + u.path("cert.pem"))
	var jobs []job.Status
	u.check(json.Unmarshal([]byte(trusting.run("list", "--json", "-m", s.url)), &jobs))
	if len(jobs) != 1 {
		t.Fatalf("the jobs are %+v", jobs)
	}
	trusting.mustFail(trusting.withEnv("WEIR_TOKEN=another").try("list", "-m", s.url), 1, "the token is wrong")
}
