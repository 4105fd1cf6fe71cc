package api

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/logs"
)

// docs/monitoring.md states these.
const (
	defaultProfileSeconds = 10
	maxProfileSeconds     = 300
)

// abilities tells a client which routes it need not try.
type abilities struct {
	Cluster  bool `json:"cluster"`
	ReadOnly bool `json:"read_only"`
}

func describeServer(c *call) (abilities, error) {
	_, isSolo := c.cluster.(solo)
	return abilities{!isSolo, c.tokens.admit(c.r, fullToken) != nil}, nil
}

func jobLog(c *call) (logs.Page, error) {
	j, err := findJob(c)
	if err != nil {
		return logs.Page{}, err
	}
	return c.jobs.Log(c.ctx(), j.ID, c.r.URL.Query().Get("after"))
}

func describeJob(c *call) (job.Detail, error) { return c.jobs.Find(c.ctx(), c.r.PathValue("job")) }

func sizeJob(c *call) (job.StateSize, error) {
	j, err := findJob(c)
	if err != nil {
		return job.StateSize{}, err
	}
	return c.jobs.State(c.ctx(), j.ID)
}

func jobProfile(c *call) error {
	kind := c.r.PathValue("kind")
	worker, badWorker := strconv.Atoi(cmp.Or(c.r.URL.Query().Get("worker"), "0"))
	seconds, badSeconds := strconv.Atoi(cmp.Or(c.r.URL.Query().Get("seconds"), strconv.Itoa(defaultProfileSeconds)))
	switch {
	case !slices.Contains([]string{"cpu", "heap", "goroutine"}, kind):
		return usage("there is no profile %q; choose cpu, heap or goroutine", kind)
	case badWorker != nil || badSeconds != nil || seconds < 1 || seconds > maxProfileSeconds:
		return usage(`"worker" must be a number, and "seconds" one from 1 to %d`, maxProfileSeconds)
	}
	j, err := findJob(c)
	if err != nil {
		return err
	}
	profile, err := c.jobs.Profile(c.ctx(), j.ID, worker, kind, time.Duration(seconds)*time.Second)
	if err == nil {
		begin(c.w, http.StatusOK, "application/octet-stream")
		_, _ = c.w.Write(profile)
	}
	return err
}

// jobVersion names one version of a job.
type jobVersion struct {
	JobID   string `json:"job_id"`
	JobName string `json:"job_name"`
	Version uint32 `json:"version"`
}

// lineage is a savepoint, the version that took it, and those that began from it.
type lineage struct {
	Path string    `json:"path"`
	Time time.Time `json:"time"`
	jobVersion
	UsedBy []jobVersion `json:"used_by"`
}

type lineages struct {
	Savepoints []lineage `json:"savepoints"`
}

// listSavepoints goes by the jobs' histories, and does not look whether the savepoints are still there.
func listSavepoints(c *call) (lineages, error) {
	records, err := c.jobs.Records(c.ctx())
	all := []lineage{}
	users := map[string][]jobVersion{}
	for _, r := range records {
		j := r.Status
		history := r.History
		for _, s := range history.Savepoints {
			all = append(all, lineage{Path: s.Path, Time: s.Time, jobVersion: jobVersion{j.ID, j.Name, s.Version}})
		}
		for _, v := range history.Versions {
			users[v.From] = append(users[v.From], jobVersion{j.ID, j.Name, v.Number})
		}
	}
	for i, s := range all {
		all[i].UsedBy = append([]jobVersion{}, users[s.Path]...)
	}
	slices.SortFunc(all, func(a, b lineage) int { return b.Time.Compare(a.Time) })
	return lineages{all}, err
}
