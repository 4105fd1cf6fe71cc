package node

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
)

// The bounds of a job's settings.
const (
	MinStateMemory         = 64 << 10
	MaxCheckpointsRetained = 10_000
)

// NewSpec returns the defaults of "weir run".
func NewSpec() Spec {
	return Spec{
		Entry: DefaultEntry, Sizing: Sizing{Backend: Badger, StateMemory: 512 << 20},
		Settings: Settings{CheckpointInterval: 10 * time.Second, CheckpointTimeout: 10 * time.Minute, CheckpointsRetained: 1, Restarts: 10},
	}
}

// problems gathers what is wrong with a request from outside, by the names of its JSON fields.
type problems struct{ err error }

func (p *problems) require(met bool, format string, args ...any) {
	if !met {
		p.err = errors.Join(p.err, fmt.Errorf(format, args...))
	}
}

func (p *problems) duration(field string, d time.Duration) {
	p.require(d == 0 || d >= time.Millisecond, "%s must be 0, or at least 1ms", field)
}

// location refuses a relative path, whose meaning would change with the leader.
func (p *problems) location(field, text string) {
	if text != "" {
		_, err := savepoint.ParseLocation(text)
		p.require(err == nil, "%s is wrong: %v", field, err)
		p.require(filepath.IsAbs(text) || strings.Contains(text, ":/"), "%s must be an absolute path, or a URL", field)
	}
}

func (p *problems) sizing(s Sizing) {
	p.require(0 <= min(s.Parallelism, s.KeyGroups) && max(s.Parallelism, s.KeyGroups) <= keygroups.MaxCount,
		"parallelism and key_groups must be from 1 to %d", keygroups.MaxCount)
	p.require(s.Backend == "" || s.Backend == Badger || s.Backend == Memory, "backend must be badger or memory")
	p.require(s.StateMemory == 0 || MinStateMemory <= s.StateMemory && s.StateMemory < 1<<60, "state_memory must be at least %d bytes", MinStateMemory)
}

func (s *Spec) check() error {
	var p problems
	p.sizing(s.Sizing)
	p.require(s.Job != "", "job must name a built-in job, or the plugin")
	p.require(s.Plugin == "" || strings.HasPrefix(s.Plugin, ByHash), "plugin must be %sHEX, of a plugin that was uploaded", ByHash)
	p.require(s.Backend != "" && s.StateMemory != 0, "backend and state_memory must not be empty")
	p.require(len(s.Name) <= savepoint.MaxNameBytes && !strings.ContainsFunc(s.Name, unicode.IsControl), "name must be at most %d bytes of printable text", savepoint.MaxNameBytes)
	p.require(s.Name != "" || !s.Resume && !s.Fresh, "resume and fresh need a name")
	p.require(!s.Fresh || !s.Resume && s.Restore == "", "fresh goes with neither resume nor restore")
	p.require(1 <= s.CheckpointsRetained && s.CheckpointsRetained <= MaxCheckpointsRetained, "checkpoints_retained must be from 1 to %d", MaxCheckpointsRetained)
	p.require(s.Restarts >= Unlimited, "restarts must be from 0 up, or -1 for no limit")
	p.require((s.Dir == "" || filepath.IsAbs(s.Dir)) && (s.WorkDir == "" || filepath.IsAbs(s.WorkDir)), "dir and work_dir must be absolute paths")
	p.duration("the checkpoint interval", s.CheckpointInterval)
	p.duration("the checkpoint timeout", s.CheckpointTimeout)
	p.location("checkpoint_dir", s.CheckpointDir)
	p.location("savepoint_dir", s.SavepointDir)
	p.location("restore", s.Restore)
	return fault.Usage.Wrap(p.err)
}

func (r *UpgradeRequest) check() error {
	var p problems
	p.sizing(r.Sizing)
	p.require(r.Job != "" || r.Plugin == "" && r.Entry == "" && len(r.Args) == 0 && r.Restore == "", "job must name a built-in job, or the plugin")
	p.duration("the probation", r.Probation)
	p.location("restore", r.Restore)
	return fault.Usage.Wrap(p.err)
}
