package api

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/job"
)

type checkpointStatistics struct {
	Counts struct {
		Restored   int `json:"restored"`
		Total      int `json:"total"`
		InProgress int `json:"in_progress"`
		Completed  int `json:"completed"`
		Failed     int `json:"failed"`
	} `json:"counts"`
	Summary struct {
		Size     spread `json:"state_size"`
		NewSize  spread `json:"checkpointed_size"`
		Duration spread `json:"end_to_end_duration"`
	} `json:"summary"`
	Latest struct {
		Completed *checkpoint `json:"completed"`
		Savepoint *checkpoint `json:"savepoint"`
		Failed    *checkpoint `json:"failed"`
		Restored  *restored   `json:"restored"`
	} `json:"latest"`
	History []*checkpoint `json:"history"`
}

type restored struct {
	ID        uint64 `json:"id"`
	Time      int64  `json:"restore_timestamp"`
	Savepoint bool   `json:"is_savepoint"`
	Path      string `json:"external_path"`
}

type checkpoint struct {
	Class        string  `json:"className"`
	ID           uint64  `json:"id"`
	Status       string  `json:"status"`
	Savepoint    bool    `json:"is_savepoint"`
	Format       *string `json:"savepointFormat"`
	Type         string  `json:"checkpoint_type"`
	Began        int64   `json:"trigger_timestamp"`
	Ended        int64   `json:"latest_ack_timestamp"`
	Size         int64   `json:"state_size"`
	NewSize      int64   `json:"checkpointed_size"`
	Duration     int64   `json:"end_to_end_duration"`
	Subtasks     int     `json:"num_subtasks"`
	Acknowledged int     `json:"num_acknowledged_subtasks"`

	Path      string `json:"external_path,omitempty"`
	Discarded *bool  `json:"discarded,omitempty"`
	FailedAt  int64  `json:"failure_timestamp,omitempty"`
	Failure   string `json:"failure_message,omitempty"`
}

func checkpointOf(s job.Snapshot) *checkpoint {
	c := &checkpoint{
		Class: "in_progress", ID: s.ID, Savepoint: s.Format != "", Type: "CHECKPOINT", Began: millis(s.Began), Ended: millis(s.Ended),
		Size: int64(s.Bytes), NewSize: int64(s.NewBytes), Subtasks: s.Subtasks, Acknowledged: s.Acknowledged,
		Duration: millis(cmp.Or(s.Ended, time.Now())) - millis(s.Began),
	}
	if c.Savepoint {
		c.Format = new(strings.ToUpper(s.Format))
		c.Type = "SAVEPOINT"
		if s.Stop {
			c.Type = "SYNC_SAVEPOINT"
		}
	}
	if s.Error != "" {
		c.Class = "failed"
		c.FailedAt = c.Ended
		c.Failure = s.Error
	} else if !s.Ended.IsZero() {
		c.Class = "completed"
		c.Path = s.Path
		c.Discarded = new(false)
	}
	c.Status = strings.ToUpper(c.Class)
	return c
}

func flinkCheckpoints(c *call) (s checkpointStatistics, err error) {
	j, err := c.flinkJob()
	s.History = []*checkpoint{}
	var sizes, newSizes, durations []int64
	for _, snapshot := range slices.Backward(j.Snapshots) {
		one := checkpointOf(snapshot)
		s.History = append(s.History, one)
		switch {
		case snapshot.Error != "":
			s.Latest.Failed = cmp.Or(s.Latest.Failed, one)
			continue
		case snapshot.Ended.IsZero():
			s.Counts.InProgress++
			continue
		case one.Savepoint:
			s.Latest.Savepoint = cmp.Or(s.Latest.Savepoint, one)
		default:
			s.Latest.Completed = cmp.Or(s.Latest.Completed, one)
			*one.Discarded = len(sizes) > 0 && !snapshot.Retained
		}
		sizes = append(sizes, one.Size)
		newSizes = append(newSizes, one.NewSize)
		durations = append(durations, one.Duration)
	}
	s.Summary.Size = spreadOf(sizes)
	s.Summary.NewSize = spreadOf(newSizes)
	s.Summary.Duration = spreadOf(durations)
	s.Counts.Restored = j.Restores
	s.Counts.Completed = j.CheckpointsCompleted
	s.Counts.Failed = j.CheckpointsFailed
	s.Counts.Total = s.Counts.InProgress + s.Counts.Completed + s.Counts.Failed
	if r := j.Restored; r != nil {
		s.Latest.Restored = &restored{r.ID, millis(r.Time), r.Savepoint, r.Path}
	}
	return s, err
}

type spread struct {
	Min  int64 `json:"min"`
	Max  int64 `json:"max"`
	Mean int64 `json:"avg"`
	P50  int64 `json:"p50"`
	P90  int64 `json:"p90"`
	P95  int64 `json:"p95"`
	P99  int64 `json:"p99"`
	P999 int64 `json:"p999"`
}

// spreadOf takes percentiles by nearest rank.
func spreadOf(values []int64) spread {
	if len(values) == 0 {
		return spread{}
	}
	var sum int64
	for _, value := range values {
		sum += value
	}
	slices.Sort(values)
	at := func(permille int) int64 { return values[(len(values)*permille-1)/1000] }
	return spread{values[0], at(1000), sum / int64(len(values)), at(500), at(900), at(950), at(990), at(999)}
}
