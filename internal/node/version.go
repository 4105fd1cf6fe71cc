package node

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/plan"
)

// version is what a job runs. An upgrade or a rescale replaces it.
type version struct {
	*wire.Version
	file  string // the plugin, or ""
	skips []string
	lineage
}

// versionOf takes cpus, unless that is 0, for the default parallelism.
func versionOf(spec Spec, b *beginning, cpus int) *version {
	v := &version{file: spec.Plugin, skips: spec.Skips, lineage: b.lineage(spec.AllowDuplicates), Version: &wire.Version{
		Number: 1, Job: spec.Job, Entry: spec.Entry, Args: spec.Args, Parallelism: uint32(spec.Parallelism),
		Backend: spec.Backend, StateMemory: spec.StateMemory, KeyGroups: uint32(spec.KeyGroups),
	}}
	if b.from != nil {
		v.KeyGroups = cmp.Or(v.KeyGroups, b.from.KeyGroups)
	}
	v.KeyGroups = cmp.Or(v.KeyGroups, keygroups.DefaultCount)
	if b.resumed { // a rescale outlasts a command line that says nothing of it
		v.Parallelism = cmp.Or(v.Parallelism, b.holder.Launch().GetVersion().GetParallelism())
	}
	v.Parallelism = cmp.Or(v.Parallelism, min(uint32(cpus), v.KeyGroups))
	return v
}

func (v *version) parallelism() int {
	return cmp.Or(int(v.Parallelism), min(runtime.GOMAXPROCS(0), int(v.KeyGroups)))
}

func (v *version) declaration(carried []string) *wire.Command {
	return &wire.Command{Command: &wire.Command_Declare{Declare: &wire.Declare{
		Plugin: v.file, Entry: v.Entry, Name: v.Job, Args: v.Args, Carried: carried, Parallelism: uint32(v.parallelism()),
	}}}
}

func (v *version) plan(declared *wire.Declared, from *savepoint.Snapshot, consent plan.Consent) *plan.Plan {
	r := plan.Restore{Job: declared, KeyGroups: int(v.KeyGroups), Backend: v.Backend, Consent: consent}
	if from != nil {
		r.From, r.Committed = from.Metadata, from.Committed
	}
	return plan.New(r)
}

// metadata returns what all of a version's checkpoints share.
func (j *Job) metadata(v *version) *wire.Metadata {
	return &wire.Metadata{
		HashVersion: keygroups.HashVersion, KeyGroups: v.KeyGroups, JobId: j.id, JobName: j.name, Backend: v.Backend,
		Ancestors: v.ancestors, RewoundAfter: v.rewoundAfter,
	}
}

func sameCode(a, b *wire.Version) bool {
	return a.Plugin == b.Plugin && a.Entry == b.Entry && (a.Plugin != "" || a.Job == b.Job)
}

// flagsOf returns each flag's values, as text.
func flagsOf(args []string) map[string]string {
	flags := map[string]string{}
	for _, arg := range args {
		name, value := graph.FlagOf(arg)
		flags[name] = strings.TrimSpace(fmt.Sprintf("%s %q", flags[name], value))
	}
	return flags
}

func sameArgs(a, b *wire.Version) bool { return maps.Equal(flagsOf(a.GetArgs()), flagsOf(b.GetArgs())) }

func sameVersion(a, b *wire.Version) bool {
	return sameCode(a, b) && sameArgs(a, b) && a.Parallelism == b.Parallelism && a.KeyGroups == b.KeyGroups && a.Backend == b.Backend && a.StateMemory == b.StateMemory
}

func codeOf(v *wire.Version) string {
	if v.Plugin == "" {
		return "the built-in " + v.Job
	}
	return fmt.Sprintf("%s of %s (%.12s)", v.Entry, v.Job, v.Plugin)
}

// compareVersions lists in a plan what changes besides the state.
func compareVersions(p *plan.Plan, was, now *wire.Version) {
	p.Compare("", "code", codeOf(was), codeOf(now))
	before, after := flagsOf(was.Args), flagsOf(now.Args)
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		p.Compare("", "--"+name, cmp.Or(before[name], "its default"), cmp.Or(after[name], "its default"))
	}
	p.Compare("", "state memory", stateMemoryOf(was), stateMemoryOf(now))
}

func stateMemoryOf(v *wire.Version) string {
	if v.StateMemory == 0 {
		return "its default"
	}
	return humanize.IBytes(uint64(v.StateMemory))
}

// maxReplaced bounds the ledger, which is written at every checkpoint.
const maxReplaced = 20

// succession returns the launch that puts a version in the place of the last one's.
func succession(last *wire.Launch, v *version) *wire.Launch {
	next := proto.CloneOf(last)
	if next.Version, next.RewoundAfter = v.Version, v.rewoundAfter; !sameCode(last.Version, v.Version) || !sameArgs(last.Version, v.Version) {
		next.Replaced = append(next.Replaced, last.Version)
		next.Replaced = next.Replaced[max(len(next.Replaced)-maxReplaced, 0):]
	}
	return next
}

// checkNotReplaced keeps a command line that was never updated from undoing an upgrade.
func checkNotReplaced(at site, id string, v *wire.Version, last *wire.Launch) error {
	newest := last.GetVersion()
	if newest == nil || sameCode(v, newest) && sameArgs(v, newest) {
		return nil
	}
	for _, old := range last.Replaced {
		if sameCode(v, old) && (!sameCode(v, newest) || sameArgs(v, old)) {
			code := cmp.Or(at.plugin(id, newest.Plugin), newest.Job)
			return fmt.Errorf("this is version %d of job %s, which an upgrade has replaced; version %d is %s, run as: %s %s\n"+
				"Resume the job with that, or go back with \"weir rollback\"", old.Number, id, newest.Number, codeOf(newest), code, strings.Join(newest.Args, " "))
		}
	}
	return nil
}
