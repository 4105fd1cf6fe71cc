package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
)

func init() { testJobs["test:revenue"] = revenueJob }

type revenue struct {
	Shop  string `json:"shop"`
	Total int64  `json:"total"`
}

// revenueJob adds up numbers that never end, times a factor, for one shop whose name is markup.
func revenueJob(j *jobs.Job) {
	factor := j.Flags.Int64("factor", 1, "")
	j.Parse()
	total := jobs.Value[string, int64]("total")
	sales := jobs.KeyBy(jobs.From(j, "sales", numbers{splits: 2, limit: 1 << 62}, jobs.Rate(500)), func(int64) string { return markup })
	jobs.Process(sales, "revenue", func(c *jobs.Context[string, revenue], n int64) error {
		total.Set(c, total.Get(c)+*factor*(n+1))
		c.Emit(revenue{c.Key(), total.Get(c)})
		return nil
	}, total).To("output", tap[revenue]{write: func(context.Context, []revenue) error { return nil }}.sink())
}

func TestAComparisonGoesThroughTheAPIToTheDashboard(t *testing.T) {
	v := newBrowsing(t)
	u := newParallelUser(t)
	u.useAPITokens()
	o := u.try(argv("run -d -p 2 --listen 127.0.0.1:0 test:revenue")...)
	s := &apiServer{u: u, id: u.mustSucceed(o, "serving the API at"), url: apiAnnouncement.FindStringSubmatch(o.stderr)[1], token: apiToken}
	s.ask("POST /v1/weir/jobs/ID/compare", `{"records":-1}`, http.StatusBadRequest, "records must be at least 1")
	s.ask("POST /v1/weir/jobs/ID/upgrade", `{"compare":"200ms","probation":"0"}`, http.StatusOK, `"version":2`, `"comparison":{"same":true`)
	s.ask("POST /v1/weir/jobs/ID/compare", `{"args":["--factor","100"],"records":20}`, http.StatusOK, `"same":false,"records":20`, `"only_old":20,"only_new":20`)
	s.ask("GET /v1/weir/jobs/ID/history", "", http.StatusOK, `"last_comparison":{"same":false`)
	v.URL = s.url
	v.Token = apiToken
	u.browse("comparison.mjs", v)
}

func TestAJobOnAClusterAndInABucketIsComparedThroughAnyNode(t *testing.T) {
	u := newParallelUser(t)
	u.newSeaweed()
	f := u.newFleet("node", "s3://weir/storage", 2)
	id := f.run(argv("run -d -p 2 --checkpoint-interval 200ms test:revenue")...)
	before := f.awaitOn(id, 2)
	_, others := f.supervising(id)
	f.use(others[0])
	f.run("compare", "--for", "1s", id, "--")
	o := f.try("upgrade", "--compare", "200ms", id, "--", "--factor", "100")
	f.mustFail(o, 1, "the upgrade is refused", "total was")
	if after := f.awaitOn(id, 2); after.Restarts != 0 || after.Version != 1 || !slices.Equal(after.PIDs, before.PIDs) {
		t.Errorf("the job was %+v, and is %+v", before, after)
	}
	if history := f.run("history", id); !strings.Contains(history, "the two versions differ") {
		t.Errorf("the history is:\n%s", history)
	}
}
