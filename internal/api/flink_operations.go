package api

import (
	"context"
	"regexp"
	"strings"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/savepoint"
)

var isFlinkID = regexp.MustCompile(`^[0-9a-fA-F]{32}$`).MatchString

// flinkID is a job's or a trigger's.
type flinkID string

func (id *flinkID) UnmarshalText(text []byte) error {
	if !isFlinkID(string(text)) {
		return usage("%q is not an id, which has 32 hex digits", text)
	}
	*id = flinkID(strings.ToLower(string(text)))
	return nil
}

func (c *call) flinkID(name string) (string, error) {
	var id flinkID
	err := id.UnmarshalText([]byte(c.r.PathValue(name)))
	return string(id), err
}

func (c *call) flinkJob() (job.Detail, error) {
	id, err := c.flinkID("job")
	if err != nil {
		return job.Detail{}, err
	}
	return c.jobs.Find(c.ctx(), id)
}

func flinkCancel(c *call) (struct{}, error) {
	if mode := c.r.URL.Query().Get("mode"); mode != "" && !strings.EqualFold(mode, "cancel") {
		return struct{}{}, usage("the only mode is cancel; to stop a job with a savepoint, POST to its /stop")
	}
	j, err := c.flinkJob()
	if err == nil {
		_, err = c.cancel(j.ID)
	}
	return struct{}{}, err
}

type triggering struct {
	Format  format  `json:"formatType"`
	Trigger flinkID `json:"triggerId"`
}

type triggered struct {
	ID string `json:"request-id"`
}

func flinkSavepoint(c *call) (triggered, error) {
	request, err := decode(c, struct {
		triggering
		Folder location `json:"target-directory"`
		Cancel bool     `json:"cancel-job"`
	}{})
	if err != nil {
		return triggered{}, err
	}
	return c.triggerSavepoint(request.Trigger, saving{Folder: request.Folder, Format: request.Format}, request.Cancel)
}

func flinkStop(c *call) (triggered, error) {
	request, err := decode(c, struct {
		triggering
		Folder location `json:"targetDirectory"`
		Drain  bool     `json:"drain"`
	}{})
	if err != nil {
		return triggered{}, err
	}
	return c.triggerSavepoint(request.Trigger, saving{Folder: request.Folder, Format: request.Format, Stop: true, Drain: request.Drain}, false)
}

// triggerSavepoint leaves it to the operation to find that there is no such job, as Flink does.
func (c *call) triggerSavepoint(trigger flinkID, request saving, thenCancel bool) (triggered, error) {
	j, err := c.flinkID("job")
	if err != nil {
		return triggered{}, err
	}
	asked := request.asked()
	asked.Cancel = thenCancel
	asked.Stop = asked.Stop || thenCancel
	id, err := c.triggers.start(triggerKey{j, string(trigger)}, func() (string, error) { return c.jobs.Savepoint(context.Background(), j, asked) })
	return triggered{id}, err
}

func flinkDispose(c *call) (triggered, error) {
	request, err := decode(c, struct {
		Path location `json:"savepoint-path"`
	}{})
	if err != nil {
		return triggered{}, err
	}
	at, err := request.Path.required("savepoint-path")
	if err != nil {
		return triggered{}, err
	}
	id, err := c.triggers.start(triggerKey{}, func() (string, error) {
		return "", fault.BadSnapshot.Wrap(savepoint.Dispose(context.Background(), at))
	})
	return triggered{id}, err
}

type progress struct {
	Status struct {
		ID string `json:"id"`
	} `json:"status"`
	Operation *operation `json:"operation"`
}

type operation struct {
	Location string     `json:"location,omitempty"`
	Failure  *throwable `json:"failure-cause,omitempty"`
}

func flinkSavepointProgress(c *call) (progress, error) {
	j, err := c.flinkID("job")
	if err != nil {
		return progress{}, err
	}
	return c.progress(j)
}

func flinkDisposalProgress(c *call) (progress, error) { return c.progress("") }

func (c *call) progress(j string) (p progress, err error) {
	id, err := c.flinkID("trigger")
	if err != nil {
		return p, err
	}
	switch o, err := c.triggers.poll(triggerKey{j, id}); {
	case err != nil:
		return p, err
	case o.at.IsZero():
		p.Status.ID = "IN_PROGRESS"
	case o.err != nil:
		p.Status.ID = "COMPLETED"
		p.Operation = &operation{Failure: throwableOf(o.err)}
	default:
		p.Status.ID = "COMPLETED"
		p.Operation = &operation{Location: o.path}
	}
	return p, nil
}
