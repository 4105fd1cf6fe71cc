package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

// The requests in this file are those that Flink 2.2.0's client was seen to send.

const flinkPolls = "/v1/jobs/ID/savepoints"

func newFlinkServer(t *testing.T, portions int, flags string) (*feed, *apiServer) {
	u := newParallelUser(t)
	u.useAPITokens()
	f := u.smallFeed(portions)
	return f, f.serveFeed(flags + " -p 2 --checkpoint-interval 0 user-totals")
}

func TestFlinksSavepointsAndTheirDisposal(t *testing.T) {
	_, s := newFlinkServer(t, 1, "")
	u := s.u
	for _, format := range []string{"CANONICAL", "NATIVE"} {
		request := fmt.Sprintf(`{"target-directory":"file:%s","cancel-job":false,"formatType":%q,"triggerId":null}`, u.path("savepoints"), format)
		path := s.ask("POST /v1/jobs/ID/savepoints", request, http.StatusAccepted).awaitTrigger(flinkPolls).at("operation", "location")
		if saved := u.inspect(path); saved.Kind != strings.ToLower(format) || saved.Stopped || !strings.HasPrefix(path, u.path("savepoints")) {
			t.Fatalf("the savepoint is %+v", saved)
		}
		checkpoints := s.ask("GET /jobs/ID/checkpoints", "", http.StatusOK)
		if checkpoints.at("latest", "savepoint", "external_path") != path || checkpoints.at("history", "0", "savepointFormat") != format {
			t.Fatalf("after a %s savepoint at %s: %s", format, path, checkpoints.body)
		}

		request = fmt.Sprintf(`{"savepoint-path":%q}`, path)
		s.ask("POST /v1/savepoint-disposal", request, http.StatusOK).awaitTrigger("/v1/savepoint-disposal").must("disposing", http.StatusOK, `"operation":{}`)
		if _, err := os.Stat(path); err == nil {
			t.Fatalf("%s is still there", path)
		}
		s.ask("POST /savepoint-disposal", request, http.StatusOK).awaitTrigger("/savepoint-disposal").must("disposing again", http.StatusOK, "weir.bad_snapshot", path)
	}

	trigger := strings.Repeat("ab", 16)
	request := fmt.Sprintf(`{"target-directory":null,"triggerId":%q}`, trigger)
	first := s.ask("POST /jobs/ID/savepoints", request, http.StatusAccepted, trigger).awaitTrigger(flinkPolls)
	s.ask("POST /jobs/ID/savepoints", request, http.StatusAccepted, trigger).awaitTrigger(flinkPolls).must("the same trigger", http.StatusOK, first.body)
	s.ask("GET /jobs/ID/checkpoints", "", http.StatusOK, `"total":3,"in_progress":0,"completed":3,"failed":0`)
}

func TestFlinksWaysToEndAJob(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, route, request string
		state                job.State
		stopped, drained     bool
	}{
		{"stop", "stop", `{"targetDirectory":"savepoints","drain":false,"formatType":"CANONICAL","triggerId":null}`, job.Finished, true, false},
		{"drain", "stop", `{"targetDirectory":null,"drain":true,"formatType":"NATIVE","triggerId":null}`, job.Finished, true, true},
		{"cancel -s", "savepoints", `{"target-directory":null,"cancel-job":true,"formatType":"CANONICAL","triggerId":null}`, job.Canceled, true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, s := newFlinkServer(t, 2, "")
			triggered := s.ask("POST /v1/jobs/ID/"+c.route, c.request, http.StatusAccepted)
			s.u.awaitState(s.id, c.state) // the server must outlast the job, until it has told the outcome
			s.ask("GET /jobs/overview", "", http.StatusOK, `"state":"`+string(c.state), `"running":0`)
			if c.state == job.Finished {
				s.ask("PATCH /v1/jobs/ID?mode=cancel", "{}", http.StatusConflict, "FINISHED")
				s.ask("GET /jobs/ID/checkpoints", "", http.StatusOK, "SYNC_SAVEPOINT")
			} else {
				s.ask("PATCH /v1/jobs/ID?mode=cancel", "{}", http.StatusAccepted)
			}
			s.withToken("").ask("GET /readyz", "", http.StatusServiceUnavailable)
			path := triggered.awaitTrigger(flinkPolls).at("operation", "location")
			if saved := s.u.inspect(path); saved.Stopped != c.stopped || saved.Drained != c.drained {
				t.Fatalf("the savepoint is %+v", saved)
			}
			s.u.awaitNoProcesses()
			f.finish("--allow-drained -s ? user-totals", path)
		})
	}
	t.Run("cancel", func(t *testing.T) {
		_, s := newFlinkServer(t, 1, "")
		s.ask("PATCH /v1/jobs/ID?mode=cancel", "{}", http.StatusAccepted, "{}")
		s.u.awaitState(s.id, job.Canceled)
	})
}

func TestFlinksStatusRoutes(t *testing.T) {
	_, s := newFlinkServer(t, 1, "--name totals --key-groups 64")
	for _, prefix := range []string{"GET ", "GET /v1"} {
		s.ask(prefix+"/config", "{}", http.StatusOK, `"flink-version":"2.2.0"`)
		s.ask(prefix+"/overview", "{}", http.StatusOK, `"taskmanagers":1`, `"jobs-running":1`, `"jobs-finished":0`)
		s.ask(prefix+"/jobs", "{}", http.StatusOK, fmt.Sprintf(`{"jobs":[{"id":%q,"status":"RUNNING"}]}`, s.id))
		s.ask(prefix+"/jobs/overview", "{}", http.StatusOK, s.id, `"name":"totals"`, `"state":"RUNNING"`, `"end-time":-1`)
		s.ask(prefix+"/jobs/ID/status", "{}", http.StatusOK, `{"status":"RUNNING"}`)
		s.ask(prefix+"/jobs/ID", "{}", http.StatusOK, `"maxParallelism":64`, `"name":"totals-per-user -> output"`, `"parallelism":2`)
		s.ask(prefix+"/jobs/ID/checkpoints", "{}", http.StatusOK, `"completed":null`, `"restored":null`, `"history":[]`)
		s.ask(prefix+"/jobs/ID/exceptions", "{}", http.StatusOK, `"entries":[]`)
	}
	s.ask("POST /jobs/ID/savepoints", "", http.StatusAccepted).awaitTrigger(flinkPolls)
	s.u.killWorker(s.id)
	s.ask("GET /jobs/ID/exceptions", "", http.StatusOK, "signal: killed")
	if r := s.ask("GET /jobs/ID/checkpoints", "", http.StatusOK, `"restored":1`); r.at("latest", "restored", "id") != r.at("latest", "savepoint", "id") {
		t.Fatalf("after a restart: %s", r.body)
	}
}

func TestFlinksErrors(t *testing.T) {
	_, s := newFlinkServer(t, 1, "")
	unknown := strings.Repeat("0", 32)
	s.ask("GET /v1/jobs/"+s.id[:6], "{}", http.StatusBadRequest, "32 hex digits")
	s.ask("GET /v1/jobs/"+unknown, "{}", http.StatusNotFound, unknown)
	s.ask("PATCH /v1/jobs/"+unknown+"?mode=cancel", "{}", http.StatusNotFound, unknown)
	s.ask("PATCH /v1/jobs/ID?mode=stop", "{}", http.StatusBadRequest, "/stop")
	s.ask("GET "+flinkPolls+"/"+unknown, "{}", http.StatusNotFound, "trigger")
	s.ask("GET /v1/savepoint-disposal/x", "{}", http.StatusBadRequest, "32 hex digits")
	s.ask("GET /v1/taskmanagers", "{}", http.StatusNotFound, `{"errors":["there is no route GET /v1/taskmanagers"]}`)
	s.ask("POST /v1/savepoint-disposal", "{}", http.StatusBadRequest, "savepoint-path")
	for request, says := range map[string]string{
		`{"formatType":"TAR"}`: "canonical or native", `{"triggerId":"1"}`: "32 hex digits", `{"drain":"yes"}`: "drain",
		`{"targetDirectory":""}`: "empty", `{"targetDirectory":"hdfs://a/b"}`: "hdfs://", `[]`: "JSON object", `{`: "unexpected EOF",
	} {
		s.ask("POST /v1/jobs/ID/stop", request, http.StatusBadRequest, says)
	}
	s.ask("POST /v1/jobs/"+unknown+"/savepoints", "{}", http.StatusAccepted).awaitTrigger("/jobs/"+unknown+"/savepoints").must("polling", http.StatusOK, "weir.not_found")

	s.u.write("file", "")
	failed := s.ask("POST /v1/jobs/ID/stop", `{"targetDirectory":"file/under"}`, http.StatusAccepted).awaitTrigger(flinkPolls)
	if trace := failed.at("operation", "failure-cause", "stack-trace"); !strings.Contains(trace, s.u.path("file", "under")) {
		t.Fatalf("the stop failed with %s", trace)
	}
	s.ask("GET /v1/jobs/ID/status", "{}", http.StatusOK, "RUNNING")
}
