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
	"github.com/weir-io/weir/internal/node"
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
		view.Nodes, err = []cluster.Node{{Alive: true, CPUs: runtime.GOMAXPROCS(0)}}, nil
	}
	for _, n := range view.Nodes {
		if n.Alive {
			o.Nodes, o.Slots = o.Nodes+1, o.Slots+n.CPUs
		}
	}
	jobs, unread := c.jobs.Jobs()
	o.FreeSlots = o.Slots
	for _, job := range jobs {
		switch {
		case !job.State.Ended():
			o.Running, o.FreeSlots = o.Running+1, max(o.FreeSlots-job.Parallelism, 0)
		case job.State == node.Finished:
			o.Finished++
		case job.State == node.Canceled:
			o.Cancelled++
		case job.State == node.Failed:
			o.Failed++
		}
	}
	return o, cmp.Or(err, unread)
}

type listOf[T any] struct {
	Jobs []T `json:"jobs"`
}

func listAs[T any](c *call, describe func(node.Status) T) (listOf[T], error) {
	jobs, err := c.jobs.Jobs()
	list := make([]T, len(jobs))
	for i, job := range jobs {
		list[i] = describe(job)
	}
	return listOf[T]{list}, err
}

type jobState struct {
	ID    string     `json:"id,omitempty"`
	State node.State `json:"status"`
}

func flinkJobIDs(c *call) (listOf[jobState], error) {
	return listAs(c, func(job node.Status) jobState { return jobState{job.ID, job.State} })
}

func flinkStatus(c *call) (jobState, error) {
	job, err := c.flinkJob()
	return jobState{State: job.State}, err
}

type span struct {
	Start    int64 `json:"start-time"`
	End      int64 `json:"end-time"`
	Duration int64 `json:"duration"`
}

func spanOf(job node.Status) span {
	s := span{millis(job.Started), millis(job.Ended), 0}
	if job.Ended.IsZero() && job.State.Ended() { // nobody was there to see it end
		return s
	}
	s.Duration = millis(cmp.Or(job.Ended, time.Now())) - s.Start
	return s
}

type jobHeading struct {
	ID    string     `json:"jid"`
	Name  string     `json:"name"`
	State node.State `json:"state"`
	span
	Pending int `json:"pending-operators"`
}

func headingOf(job node.Status) jobHeading {
	return jobHeading{ID: job.ID, Name: job.Name, State: job.State, span: spanOf(job)}
}

// taskState is that of all the subtasks of a job, which start and end together.
func taskState(state node.State) string {
	switch state {
	case node.Restarting:
		return string(node.Initializing)
	case node.Suspended:
		return string(node.Canceled)
	}
	return string(state)
}

// countTasks spells out every state of Flink's tasks, since scripts read those that are 0 too.
func countTasks(state node.State, n int, spell func(string) string) map[string]int {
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
	return listAs(c, func(job node.Status) jobOverview {
		tasks := countTasks(job.State, job.Parallelism, strings.ToLower)
		tasks["total"] = job.Parallelism
		return jobOverview{headingOf(job), millis(cmp.Or(job.Ended, job.Started)), tasks}
	})
}

type jobDetails struct {
	jobHeading
	Stoppable  bool                 `json:"isStoppable"`
	Type       string               `json:"job-type"`
	KeyGroups  int                  `json:"maxParallelism"`
	Now        int64                `json:"now"`
	Timestamps map[node.State]int64 `json:"timestamps"`
	Vertices   []vertex             `json:"vertices"`
	Counts     map[string]int       `json:"status-counts"`
	Plan       jobPlan              `json:"plan"`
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
func vertexID(all []node.Vertex, i int) string {
	sum := sha256.Sum256([]byte(cmp.Or(all[i].UID, fmt.Sprint("\x00", i))))
	return fmt.Sprintf("%x", sum[:16])
}

func flinkJob(c *call) (jobDetails, error) {
	job, err := c.flinkJob()
	if err != nil {
		return jobDetails{}, err
	}
	d := jobDetails{
		jobHeading: headingOf(job.Status), Type: streaming, KeyGroups: cmp.Or(job.KeyGroups, -1), Now: millis(time.Now()),
		Timestamps: map[node.State]int64{"CREATED": millis(job.Started)}, Vertices: []vertex{},
		Counts: countTasks(job.State, len(job.Vertices), strings.ToUpper), Plan: jobPlan{job.ID, job.Name, streaming, []planNode{}},
	}
	for state := range strings.FieldsSeq("INITIALIZING RUNNING RESTARTING RECONCILING FAILING FAILED CANCELLING CANCELED FINISHED SUSPENDED") {
		d.Timestamps[node.State(state)] = max(millis(job.Entered[node.State(state)]), 0)
	}
	for i, v := range job.Vertices {
		n := planNode{ID: vertexID(job.Vertices, i), Parallelism: v.Parallelism, Description: strings.Join(v.Operators, " -> ")}
		for number, input := range v.Inputs {
			n.Inputs = append(n.Inputs, planInput{number, vertexID(job.Vertices, int(input))})
		}
		d.Plan.Nodes, d.Vertices = append(d.Plan.Nodes, n), append(d.Vertices, vertex{
			ID: n.ID, Group: job.ID, Name: n.Description, KeyGroups: d.KeyGroups, Parallelism: v.Parallelism, Status: taskState(job.State), span: d.span,
			Tasks: countTasks(job.State, v.Parallelism, strings.ToUpper), Metrics: traffic{v.RecordsIn, v.RecordsOut, v.BytesIn, v.BytesOut},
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
	job, err := c.flinkJob()
	e.History.Entries, e.History.Truncated = []exception{}, job.Restarts > len(job.Failures)
	for _, f := range slices.Backward(job.Failures) {
		name := exceptionName(fault.JobFailed)
		e.History.Entries = append(e.History.Entries, exception{name, name + ": " + f.Cause + "\n", millis(f.Time)})
	}
	return e, err
}
