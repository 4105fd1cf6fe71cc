package cli

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/node"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/plan"
)

func switchFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, DisableDefaultText: true}
}

func dryRunFlag() cli.Flag {
	return switchFlag("dry-run", "print the restore plan, and exit 0 if it would be accepted or 1 if not")
}

// sizingFlags have defaults only for a job that starts.
func sizingFlags(starting bool) []cli.Flag {
	flags := []*cli.StringFlag{
		{Name: "backend", Value: node.Badger, Usage: "keep state in `badger|memory`"},
		{Name: "state-memory", Value: "512m", Usage: "let the badger backend use `SIZE` of memory"},
	}
	counts := []*cli.IntFlag{
		{Name: "parallelism", Aliases: []string{"p"}, Usage: "run `N` subtasks of each operator", DefaultText: "the usable CPUs"},
		{Name: "key-groups", Aliases: []string{"max-parallelism"}, Usage: "divide keys into `N` groups, which bounds the parallelism", DefaultText: "the snapshot's, or 128"},
	}
	for i := 0; i < 2 && !starting; i++ {
		flags[i].Value, flags[i].DefaultText, counts[i].DefaultText = "", asItIs, asItIs
	}
	return []cli.Flag{counts[0], counts[1], flags[0], flags[1]}
}

func restoreFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "fromSavepoint", Aliases: []string{"s"}, Usage: "restore the savepoint or checkpoint at `PATH`, or the newest in LOCATION/ID"},
		switchFlag("allowNonRestoredState", "drop all state that the job has no place for, and list it", "n"),
		&cli.StringSliceFlag{Name: "drop", KeepSpace: true, Usage: "drop the state of `UID[/STATE]`, or a source's UID/SPLIT; repeatable"},
		switchFlag("allow-duplicates", "write to a sink that holds later or foreign output; records may be repeated"),
		switchFlag("assume-committed", "go on although a sink's transaction is gone; if it was never published, its records are lost"),
		switchFlag("allow-drained", "restore a snapshot from after the end of input; final results may be repeated"),
		switchFlag("reset-watermarks", "forget the snapshot's watermarks, as after a time far in the future; windows may fire again"),
		&cli.StringSliceFlag{Name: "skip", KeepSpace: true, Usage: "pass over the record at `UID:SPLIT:POSITION`, as a job's error suggests; repeatable"},
		dryRunFlag(),
	}
}

func runFlags() []cli.Flag {
	return slices.Concat(sizingFlags(true), restoreFlags(), []cli.Flag{
		switchFlag("detached", "return once the job is running, and print its id", "d"),
		&cli.StringFlag{Name: "class", Aliases: []string{"c"}, Value: node.DefaultEntry, Usage: "the plugin's entry function has this `NAME`"},
		&cli.StringFlag{Name: "name", Usage: "give the job a lasting `NAME` under its checkpoint location"},
		switchFlag("resume", "continue the job of that --name from its newest checkpoint, if it has one"),
		switchFlag("fresh", "start with empty state although the job of that --name has checkpoints"),
		&cli.StringFlag{Name: "work-dir", Usage: "keep working state in `DIR`", DefaultText: "under the weir home"},
		&cli.StringFlag{Name: "checkpoint-dir", Usage: "write checkpoints to `LOCATION`/ID/chk-N", DefaultText: "under the weir home"},
		&cli.StringFlag{Name: "checkpoint-interval", Value: "10s", Usage: "start a checkpoint every `DURATION`; 0 for never"},
		&cli.StringFlag{Name: "checkpoint-timeout", Value: "10m", Usage: "give up a checkpoint or savepoint after `DURATION`; 0 for never"},
		&cli.IntFlag{Name: "checkpoints-retained", Value: 1, Usage: "keep the newest `N` checkpoints"},
		&cli.StringFlag{Name: "savepoint-dir", Usage: "put savepoints in `LOCATION` when no folder is given", DefaultText: "beside the checkpoints"},
		&cli.StringFlag{Name: "restarts", Value: "10", Usage: "allow `N|unlimited` restarts with no completed checkpoint between them"},
		addressFlag(),
	}, logFlags(logs.Info, "; only debug makes the job log those"), listenFlags("also serve the REST API at `HOST:PORT`"))
}

// spec reads the flags of run.
func (in *invocation) spec() (node.Spec, error) {
	f := flagReader{Context: in.Context}
	dir, _ := os.Getwd() // a job can run in a folder that is gone
	spec := node.Spec{
		Entry: in.String("class"), Args: in.Args().Tail(), Resume: in.Bool("resume"), Fresh: in.Bool("fresh"), Sizing: f.sizing(), Restoration: f.restoration(),
		Settings: node.Settings{
			Name: f.name(), Dir: dir, WorkDir: f.absolute(in.String("work-dir")),
			CheckpointDir: f.location("checkpoint-dir"), SavepointDir: f.location("savepoint-dir"),
			CheckpointInterval: f.duration("checkpoint-interval"), CheckpointTimeout: f.duration("checkpoint-timeout"),
			CheckpointsRetained: f.count("checkpoints-retained", node.MaxCheckpointsRetained), Restarts: f.restarts(), LogDebug: stderr.least == logs.Debug,
		},
	}
	if spec.Restore == "" && !spec.Resume && len(spec.Consent.Drop) > 0 {
		f.wrong("drop", "needs a snapshot to drop state from; add -s")
	}
	for _, flag := range []string{"resume", "fresh"} {
		if in.Bool(flag) && !in.IsSet("name") {
			f.wrong(flag, "needs --name, to know which job is meant")
		}
	}
	if spec.Fresh && (spec.Resume || spec.Restore != "") {
		f.wrong("fresh", "starts with empty state, so it goes with neither --resume nor -s")
	}
	return spec, fault.Usage.Wrap(f.err)
}

// flagReader reads flags and gathers what is wrong with them.
type flagReader struct {
	*cli.Context
	err error
}

func (f *flagReader) wrong(name, problem string) {
	f.err = errors.Join(f.err, errors.New("--"+name+" "+problem))
}

func (f *flagReader) name() string {
	name := f.String("name")
	if f.IsSet("name") && (name == "" || len(name) > savepoint.MaxNameBytes || escape(name, "") != name) {
		f.wrong("name", "must be from 1 to "+strconv.Itoa(savepoint.MaxNameBytes)+" bytes of printable text")
	}
	return name
}

func (f *flagReader) count(name string, most int) int {
	if n := f.Int(name); f.IsSet(name) && (n < 1 || n > most) {
		f.wrong(name, "must be from 1 to "+strconv.Itoa(most))
	}
	return f.Int(name)
}

func (f *flagReader) duration(name string) time.Duration {
	d, err := time.ParseDuration(f.String(name))
	if err != nil || d != 0 && d < time.Millisecond {
		f.wrong(name, "must be 0, or a time of at least 1ms with its unit, such as 500ms, 10s or 5m")
	}
	return d
}

func (f *flagReader) sizing() node.Sizing {
	s := node.Sizing{Parallelism: f.count("parallelism", keygroups.MaxCount), KeyGroups: f.count("key-groups", keygroups.MaxCount)}
	if f.IsSet("backend") || f.String("backend") != "" {
		s.Backend = f.backend()
	}
	if f.IsSet("state-memory") || f.String("state-memory") != "" {
		s.StateMemory = f.size("state-memory")
	}
	return s
}

func (f *flagReader) restoration() node.Restoration {
	return node.Restoration{
		Restore: f.location("fromSavepoint"), AllowDuplicates: f.Bool("allow-duplicates"), AssumeCommitted: f.Bool("assume-committed"), Skips: f.StringSlice("skip"),
		Consent: plan.Consent{
			DropUnclaimed: f.Bool("allowNonRestoredState"), Drop: f.StringSlice("drop"),
			AllowDrained: f.Bool("allow-drained"), ResetWatermarks: f.Bool("reset-watermarks"),
		},
	}
}

func (f *flagReader) backend() string {
	backend := strings.ToLower(f.String("backend"))
	if backend != node.Badger && backend != node.Memory {
		f.wrong("backend", "must be badger or memory")
	}
	return backend
}

// size reads k, m and g as powers of 1024, as Flink does.
func (f *flagReader) size(name string) int64 {
	text := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(f.String(name)), "b"), "i")
	if strings.ContainsAny(text, "kmgt") {
		text += "ib"
	}
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < node.MinStateMemory || bytes > math.MaxInt64/8 {
		f.wrong(name, "must be a size of at least 64k, such as 512m or 2g")
	}
	return int64(bytes)
}

func (f *flagReader) restarts() int {
	if f.String("restarts") == "unlimited" {
		return node.Unlimited
	}
	n, err := strconv.Atoi(f.String("restarts"))
	if err != nil || n < 0 {
		f.wrong("restarts", `must be a number from 0 up, or "unlimited"`)
	}
	return n
}

func (f *flagReader) absolute(path string) string {
	if path == "" {
		return ""
	}
	dir, err := filepath.Abs(path)
	f.err = errors.Join(f.err, err)
	return dir
}

// location refuses an empty value: -s "$UNSET" must not start a job empty.
func (f *flagReader) location(name string) string {
	if !f.IsSet(name) {
		return ""
	}
	location, err := savepoint.ParseLocation(f.String(name))
	if err != nil {
		f.wrong(name, "is wrong: "+err.Error())
	}
	return location.String()
}
