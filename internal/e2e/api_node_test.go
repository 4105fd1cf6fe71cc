package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/supervisor"
)

func (u *user) serveNode(name string, more ...string) (*apiServer, *background) {
	u.t.Helper()
	args := argv("node --listen 127.0.0.1:0 --data-dir ? --storage ?", u.path(name), u.path("storage"))
	running := u.begin(append(args, more...)...)
	eventually(u.t, "a node to serve", func() bool {
		select {
		case <-running.ended:
			u.t.Fatalf("the node has ended:\n%s", &running.stderr)
		default:
		}
		return apiAnnouncement.MatchString(running.stderr.String())
	})
	s := &apiServer{u: u, url: apiAnnouncement.FindStringSubmatch(running.stderr.String())[1], token: apiToken}
	eventually(u.t, "a node to be ready", func() bool { return s.send(s.request("GET /readyz", nil)).status == http.StatusOK })
	return s, running
}

func TestRoutesOfAClusterThroughANodeThatDoesNotLead(t *testing.T) {
	u := newParallelUser(t)
	u.useAPITokens()
	f := u.smallFeed(3)
	leader, _ := u.serveNode("d1")
	s, second := u.serveNode("d2", "--join", leader.url)
	far := u.withEnv("WEIR_ADDRESS=" + s.url)
	nodes := s.withToken(apiReadToken).ask("GET /v1/weir/nodes", "", http.StatusOK, `"can_lose_node":false`)
	if table := far.run("nodes"); nodes.at("nodes", "1", "leader") != "false" || !strings.Contains(table, nodes.at("nodes", "1", "id")) || !strings.HasSuffix(table, "it has 2 nodes.") {
		t.Fatalf("the nodes are %s\n%s", nodes.body, table)
	}
	s.ask("GET /v1/weir/invitation", "", http.StatusOK, u.path("storage"))
	s.ask("GET /v1/weir/jobs", "", http.StatusOK, `{"jobs":[]}`)

	submission := fmt.Sprintf(`{"job":"user-totals","dir":%q,"args":["--input","events","--output","out","--follow"],"parallelism":2,"checkpoint_interval":"0"`, u.dir)
	s.ask("POST /v1/weir/jobs", submission+`,"resume":true}`, http.StatusBadRequest, "resume needs name")
	s.ask("POST /v1/weir/jobs", submission+`,"dry_run":true}`, http.StatusOK, `"ok":true`, `"from":""`)
	s.id = s.ask("POST /v1/weir/jobs", submission+"}", http.StatusCreated).at("id")
	leader.id = s.id
	if j := far.awaitRecords(s.id, f.portion); len(j.Nodes) != 2 || !strings.Contains(far.run("list"), "NODES") {
		t.Fatalf("the job is %+v", j)
	}
	s.ask("GET /overview", "{}", http.StatusOK, `"taskmanagers":2`, `"jobs-running":1`)
	s.ask("DELETE /v1/weir/jobs/ID", "", http.StatusConflict, "stop or cancel it first")
	triggered := s.ask("POST /v1/jobs/ID/stop", "{}", http.StatusAccepted)
	triggered.s = leader // any node knows the trigger
	path := triggered.awaitTrigger(flinkPolls).at("operation", "location")
	s.ask("GET /jobs/ID", "", http.StatusOK, `"state":"FINISHED"`)
	s.ask("DELETE /v1/weir/jobs/ID", "", http.StatusOK, s.id)

	u.write("junk.so", "junk")
	far.mustFail(far.try("run", "junk.so"), 1, "uploading the plugin (4 B)", "not a Go plugin")
	far.mustFail(far.try("run", "user-totals"), 2, "--input is required")
	if help := far.run("run", "user-totals", "-h"); !strings.Contains(help, "--follow") {
		t.Fatalf("the job's help is %q", help)
	}

	f.more()
	following := far.begin(argv("run -s ? user-totals --input events --output out --follow", path)...)
	far.awaitRecords(far.newestJob().ID, f.portion)
	following.signal(syscall.SIGINT)
	path = far.mustSucceed(following.wait(), "stopping with a savepoint")
	f.u = far
	f.finish("-s ? user-totals", path)

	id := nodes.at("nodes", "1", "id")
	far.mustFail(far.try("nodes", "remove", id), 1, "is alive")
	second.signal(syscall.SIGTERM)
	u.mustSucceed(second.wait())
	leader.ask("DELETE /v1/weir/nodes/"+id, "", http.StatusOK, id)
}

// The test binary can load no plugin, so this server is in the test's process, and finds no fault with any file.
func TestPluginIsUploadedOnlyIfTheServerLacksIt(t *testing.T) {
	t.Setenv(actAsWeir, "1")
	t.Setenv("WEIR_TOKEN", apiToken)
	u := newUser(t)
	u.smallFeed(1)
	home := jobstore.Home(u.path("server"))
	spec := job.NewSpec()
	spec.Job, spec.Args = "user-totals", argv("--input ? --output ? --follow", u.path("events"), u.path("out"))
	jobs := supervisor.New(supervisor.LocalConfig(home, nil, func(string) error { return nil }))
	j, _, err := jobs.Start(t.Context(), spec, supervisor.Console{Log: func(logs.Entry) {}})
	u.check(err)
	defer j.Cancel()
	listener, err := api.Endpoint{Address: "127.0.0.1:0"}.Listen(home)
	u.check(err)
	defer listener.Serve(api.ForJob(j))()

	u.write("job.so", "content")
	mustUpload := func(want bool) {
		t.Helper()
		o := u.try("upgrade", "-m", listener.URL, j.ID(), "job.so")
		u.mustFail(o, 1, "plugin.Open")
		if strings.Contains(o.stderr, "uploading") != want {
			t.Fatalf("want an upload %t, and got:\n%s", want, o.stderr)
		}
	}
	mustUpload(true)
	s := &apiServer{u: u, url: listener.URL, token: apiToken}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte("content")))
	s.ask("PUT /v1/weir/plugins/"+hash, "content", http.StatusOK, hash)
	s.ask("GET /v1/weir/plugins/"+hash, "", http.StatusOK, `{"plugin":"sha256:`+hash)
	mustUpload(false)
}
