package api

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
)

// flinkVersion is that whose API this is. Tools choose their requests by it.
const (
	flinkVersion = "2.2.0"
	flinkCommit  = "weir"
	streaming    = "STREAMING"
)

// millis is -1 for no time.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}

type serverConfig struct {
	Refresh    int             `json:"refresh-interval"`
	Zone       string          `json:"timezone-name"`
	ZoneOffset int             `json:"timezone-offset"`
	Version    string          `json:"flink-version"`
	Revision   string          `json:"flink-revision"`
	Features   map[string]bool `json:"features"`
}

func flinkConfig(*call) (serverConfig, error) {
	zone, offset := time.Now().Zone()
	return serverConfig{3000, zone, offset * 1000, flinkVersion, flinkCommit,
		map[string]bool{"web-submit": false, "web-cancel": true, "web-rescale": false, "web-history": false}}, nil
}

type clusterOverview struct {
	Nodes     int    `json:"taskmanagers"`
	Slots     int    `json:"slots-total"`
	FreeSlots int    `json:"slots-available"`
	Running   int    `json:"jobs-running"`
	Finished  int    `json:"jobs-finished"`
	Cancelled int    `json:"jobs-cancelled"`
	Failed    int    `json:"jobs-failed"`
	Version   string `json:"flink-version"`
	Commit    string `json:"flink-commit"`
}

func flinkOverview(c *call) (clusterOverview, error) {
	o := clusterOverview{Version: flinkVersion, Commit: flinkCommit}
	view, err := c.cluster.View(c.ctx())
	if errors.Is(err, errSolo) {
		view.Nodes = []cluster.Node{{Alive: true, CPUs: runtime.GOMAXPROCS(0)}}
		err = nil
	}
	for _, n := range view.Nodes {
		if n.Alive {
			o.Nodes++
			o.Slots += n.CPUs
		}
	}
	jobs, unread := c.statuses()
	o.FreeSlots = o.Slots
	for _, j := range jobs {
		switch {
		case !j.State.Ended():
			o.Running++
			o.FreeSlots = max(o.FreeSlots-j.Parallelism, 0)
		case j.State == job.Finished:
			o.Finished++
		case j.State == job.Canceled:
			o.Cancelled++
		case j.State == job.Failed:
			o.Failed++
		}
	}
	return o, cmp.Or(err, unread)
}

type listOf[T any] struct {
	Jobs []T `json:"jobs"`
}

func listAs[T any](c *call, describe func(job.Status) T) (listOf[T], error) {
	jobs, err := c.statuses()
	list := make([]T, len(jobs))
	for i, j := range jobs {
		list[i] = describe(j)
	}
	return listOf[T]{list}, err
}

type jobState struct {
	ID    string    `json:"id,omitempty"`
	State job.State `json:"status"`
}

func flinkJobIDs(c *call) (listOf[jobState], error) {
	return listAs(c, func(j job.Status) jobState { return jobState{j.ID, j.State} })
}

func flinkStatus(c *call) (jobState, error) {
	j, err := c.flinkJob()
	return jobState{State: j.State}, err
}

type span struct {
	Start    int64 `json:"start-time"`
	End      int64 `json:"end-time"`
	Duration int64 `json:"duration"`
}

func spanOf(j job.Status) span {
	s := span{millis(j.Started), millis(j.Ended), 0}
	if j.Ended.IsZero() && j.State.Ended() { // nobody was there to see it end
		return s
	}
	s.Duration = millis(cmp.Or(j.Ended, time.Now())) - s.Start
	return s
}

type jobHeading struct {
	ID    string    `json:"jid"`
	Name  string    `json:"name"`
	State job.State `json:"state"`
	span
	Pending int `json:"pending-operators"`
}

func headingOf(j job.Status) jobHeading {
	return jobHeading{ID: j.ID, Name: j.Name, State: j.State, span: spanOf(j)}
}

// taskState is that of all the subtasks of a job, which start and end together.
func taskState(state job.State) string {
	switch state {
	case job.Restarting:
		return string(job.Initializing)
	case job.Suspended:
		return string(job.Canceled)
	}
	return string(state)
}

// countTasks spells out every state of Flink's tasks, since scripts read those that are 0 too.
func countTasks(state job.State, n int, spell func(string) string) map[string]int {
	counts := map[string]int{}
	for name := range strings.FieldsSeq("CREATED SCHEDULED DEPLOYING INITIALIZING RUNNING RECONCILING FINISHED CANCELING CANCELED FAILED") {
		counts[spell(name)] = 0
	}
	counts[spell(taskState(state))] = n
	return counts
}

type jobOverview struct {
	jobHeading
	Modified int64          `json:"last-modification"`
	Tasks    map[string]int `json:"tasks"`
}

func flinkJobs(c *call) (listOf[jobOverview], error) {
	return listAs(c, func(j job.Status) jobOverview {
		tasks := countTasks(j.State, j.Parallelism, strings.ToLower)
		tasks["total"] = j.Parallelism
		return jobOverview{headingOf(j), millis(cmp.Or(j.Ended, j.Started)), tasks}
	})
}

type jobDetails struct {
	jobHeading
	Stoppable  bool                `json:"isStoppable"`
	Type       string              `json:"job-type"`
	KeyGroups  int                 `json:"maxParallelism"`
	Now        int64               `json:"now"`
	Timestamps map[job.State]int64 `json:"timestamps"`
	Vertices   []vertex            `json:"vertices"`
	Counts     map[string]int      `json:"status-counts"`
	Plan       jobPlan             `json:"plan"`
}

type vertex struct {
	ID          string `json:"id"`
	Group       string `json:"slotSharingGroupId"`
	Name        string `json:"name"`
	KeyGroups   int    `json:"maxParallelism"`
	Parallelism int    `json:"parallelism"`
	Status      string `json:"status"`
	span
	Tasks   map[string]int `json:"tasks"`
	Metrics traffic        `json:"metrics"`
}

type traffic struct {
	RecordsIn  uint64 `json:"read-records"`
	RecordsOut uint64 `json:"write-records"`
	BytesIn    uint64 `json:"read-bytes"`
	BytesOut   uint64 `json:"write-bytes"`
}

type jobPlan struct {
	ID    string     `json:"jid"`
	Name  string     `json:"name"`
	Type  string     `json:"type"`
	Nodes []planNode `json:"nodes"`
}

type planNode struct {
	ID          string      `json:"id"`
	Parallelism int         `json:"parallelism"`
	Description string      `json:"description"`
	Inputs      []planInput `json:"inputs,omitempty"`
}

type planInput struct {
	Number int    `json:"num"`
	ID     string `json:"id"`
}

// vertexID follows the UID, and so outlasts an upgrade. Without a UID it follows the place in the graph.
func vertexID(all []job.Vertex, i int) string {
	sum := sha256.Sum256([]byte(cmp.Or(all[i].UID, fmt.Sprint("\x00", i))))
	return fmt.Sprintf("%x", sum[:16])
}

func flinkJob(c *call) (jobDetails, error) {
	j, err := c.flinkJob()
	if err != nil {
		return jobDetails{}, err
	}
	d := jobDetails{
		jobHeading: headingOf(j.Status), Type: streaming, KeyGroups: cmp.Or(j.KeyGroups, -1), Now: millis(time.Now()),
		Timestamps: map[job.State]int64{"CREATED": millis(j.Started)}, Vertices: []vertex{},
		Counts: countTasks(j.State, len(j.Vertices), strings.ToUpper), Plan: jobPlan{j.ID, j.Name, streaming, []planNode{}},
	}
	for state := range strings.FieldsSeq("INITIALIZING RUNNING RESTARTING RECONCILING FAILING FAILED CANCELLING CANCELED FINISHED SUSPENDED") {
		d.Timestamps[job.State(state)] = max(millis(j.Entered[job.State(state)]), 0)
	}
	for i, v := range j.Vertices {
		n := planNode{ID: vertexID(j.Vertices, i), Parallelism: v.Parallelism, Description: strings.Join(v.Operators, " -> ")}
		for number, input := range v.Inputs {
			n.Inputs = append(n.Inputs, planInput{number, vertexID(j.Vertices, int(input))})
		}
		d.Plan.Nodes = append(d.Plan.Nodes, n)
		d.Vertices = append(d.Vertices, vertex{
			ID: n.ID, Group: j.ID, Name: n.Description, KeyGroups: d.KeyGroups, Parallelism: v.Parallelism, Status: taskState(j.State), span: d.span,
			Tasks: countTasks(j.State, v.Parallelism, strings.ToUpper), Metrics: traffic{v.RecordsIn, v.RecordsOut, v.BytesIn, v.BytesOut},
		})
	}
	return d, nil
}

type exceptions struct {
	History struct {
		Entries   []exception `json:"entries"`
		Truncated bool        `json:"truncated"`
	} `json:"exceptionHistory"`
}

type exception struct {
	Name  string `json:"exceptionName"`
	Trace string `json:"stacktrace"`
	Time  int64  `json:"timestamp"`
}

func flinkExceptions(c *call) (e exceptions, err error) {
	j, err := c.flinkJob()
	e.History.Entries = []exception{}
	e.History.Truncated = j.Restarts > len(j.Failures)
	for _, f := range slices.Backward(j.Failures) {
		name := exceptionName(fault.JobFailed)
		e.History.Entries = append(e.History.Entries, exception{name, name + ": " + f.Cause + "\n", millis(f.Time)})
	}
	return e, err
}
