package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

func TestWeirsRoutesCarryAJobThroughItsLife(t *testing.T) {
	u := newParallelUser(t)
	u.useAPITokens()
	f := u.smallFeed(2)
	s := f.serveFeed("-p 2 --name a/.. user-totals")
	s.ask("GET /v1/weir/jobs", "", http.StatusOK, s.id)
	s.ask("GET /v1/weir/jobs/a%2F..", "", http.StatusOK, s.id, `"nodes":[]`)

	path := s.ask("POST /v1/weir/jobs/"+s.id[:6]+"/savepoint", `{"folder":"savepoints","format":"native"}`, http.StatusOK).at("path")
	request := fmt.Sprintf(`{"path":%q}`, path)
	s.ask("POST /v1/weir/inspect", fmt.Sprintf(`{"path":%q,"verify":true}`, path), http.StatusOK, `"kind":"native"`, `"verified":true`)
	s.ask("POST /v1/weir/dispose", request, http.StatusOK, path)
	s.ask("POST /v1/weir/inspect", request, http.StatusUnprocessableEntity, "bad_snapshot")

	s.ask("POST /v1/weir/jobs/ID/rescale", `{"parallelism":4,"dry_run":true}`, http.StatusOK, `"ok":true`, `"from":"2","to":"4"`)
	s.ask("POST /v1/weir/jobs/ID/rescale", `{"parallelism":3}`, http.StatusOK, `"version":2`)
	s.ask("POST /v1/weir/jobs/ID/upgrade", `{"job":"wordcount"}`, http.StatusUnprocessableEntity, "refused")
	narrated := s.request("POST /v1/weir/jobs/ID/upgrade", strings.NewReader(`{"job":"user-totals","args":["--rate","99999"],"probation":"0"}`))
	narrated.Header.Set("Accept", "application/x-ndjson")
	s.send(narrated).must("an upgrade", http.StatusOK, `{"note":"the plan for version 3:"}`, `{"result":{"id":"`+s.id)
	s.ask("GET /v1/weir/jobs/ID/history", "", http.StatusOK, `"cause":"rescale"`, "99999")
	s.ask("POST /v1/weir/jobs/ID/upgrade", `{"args":["--rate","88888"],"dry_run":true}`, http.StatusOK, `"ok":true`, "88888")
	s.ask("POST /v1/weir/jobs/ID/rollback", `{"probation":"0"}`, http.StatusOK, `"version":4`, "--rate")

	s.ask("POST /v1/weir/jobs/ID/cancel", "", http.StatusOK, `"state":"CANCELED"`, `"parallelism":3`)
	f.finish("-s ? user-totals", u.awaitState(s.id, job.Canceled).Checkpoints)
}

func TestWeirsRoutesRefuseBadRequestsByName(t *testing.T) {
	u := newParallelUser(t)
	u.useAPITokens()
	s := u.smallFeed(1).serveFeed("user-totals")
	junk := fmt.Sprintf("/v1/weir/plugins/%x", sha256.Sum256([]byte("junk")))
	for _, c := range []struct {
		line, body string
		status     int
		says       string
	}{
		{"GET /v1/weir/jobs/nobody", "", http.StatusNotFound, "nobody"},
		{"PUT /v1/weir/jobs", "", http.StatusNotFound, `"code":"not_found"`},
		{"GET /v1/weir/nodes", "", http.StatusConflict, "not a cluster"},
		{"POST /v1/weir/jobs", `{"job":"user-totals"}`, http.StatusUnprocessableEntity, "weir run"},
		{"POST /v1/weir/jobs", `{}`, http.StatusBadRequest, `needs \"job\"`},
		{"POST /v1/weir/jobs/ID/savepoint", `{"drain":true}`, http.StatusBadRequest, `needs \"stop\"`},
		{"POST /v1/weir/jobs/ID/savepoint", `{"stop":true} {}`, http.StatusBadRequest, "follows"},
		{"POST /v1/weir/jobs/ID/rescale", `{}`, http.StatusBadRequest, "what is to change"},
		{"POST /v1/weir/jobs/ID/rescale", `{"parallelism":"2"}`, http.StatusBadRequest, `\"parallelism\" cannot take that string`},
		{"POST /v1/weir/jobs/ID/rescale", `{"parallelism":-1}`, http.StatusBadRequest, "parallelism"},
		{"POST /v1/weir/jobs/ID/rescale", `{"backend":"rocksdb"}`, http.StatusBadRequest, "badger or memory"},
		{"POST /v1/weir/jobs/ID/upgrade", `{"job":"user-totals","restor":"x"}`, http.StatusBadRequest, `unknown field \"restor\"`},
		{"POST /v1/weir/jobs/ID/upgrade", `{"job":"user-totals","restore":""}`, http.StatusBadRequest, "the location is empty"},
		{"POST /v1/weir/jobs/ID/upgrade", `{"job":"user-totals","probation":"5"}`, http.StatusBadRequest, "with its unit"},
		{"POST /v1/weir/jobs/ID/upgrade", `{"job":"user-totals","args":["-h"]}`, http.StatusBadRequest, "--follow"},
		{"POST /v1/weir/jobs/ID/upgrade", `{"plugin":"totals.so"}`, http.StatusBadRequest, `needs \"job\"`},
		{"POST /v1/weir/jobs/ID/rollback", "", http.StatusConflict, "no other code"},
		{"POST /v1/weir/jobs/ID/rollback", `{"to":7}`, http.StatusNotFound, "no version 7"},
		{"POST /v1/weir/jobs/ID/rollback", `{"rewind":true,"restore":"x"}`, http.StatusBadRequest, "chooses the savepoint"},
		{"POST /v1/weir/jobs/ID/resume", "", http.StatusConflict, "only one that has ended"},
		{"POST /v1/weir/inspect", `{}`, http.StatusBadRequest, `needs \"path\"`},
		{"POST /v1/weir/dispose", `{"path":"events"}`, http.StatusUnprocessableEntity, "events"},
		{"GET /v1/weir/plugins/..%2Fjob", "", http.StatusBadRequest, "SHA-256"},
		{"PUT " + junk, "other junk", http.StatusBadRequest, "SHA-256 is"},
		{"GET " + junk, "", http.StatusNotFound, "no plugin"},
		{"POST /v1/weir/inspect", strings.Repeat(" ", 1<<20-2) + "{}", http.StatusBadRequest, `needs \"path\"`},
	} {
		s.ask(c.line, c.body, c.status, c.says)
	}

	unsized := struct{ io.Reader }{strings.NewReader(strings.Repeat(" ", 1<<20+1))}
	s.send(s.request("POST /jobs/ID/stop", unsized)).must("a long body", http.StatusRequestEntityTooLarge, "1.0 MiB")
	upload := s.request("PUT "+junk, strings.NewReader("never sent"))
	upload.ContentLength = 512<<20 + 1
	upload.Header.Set("Expect", "100-continue")
	s.send(upload).must("a large plugin", http.StatusRequestEntityTooLarge, "512 MiB")
	s.ask("GET /v1/weir/jobs/ID", "", http.StatusOK, `"state":"RUNNING"`, `"version":1`, `"restarts":0`)
}
