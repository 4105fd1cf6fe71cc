package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/node"
)

const (
	millisLayout = "2006-01-02T15:04:05.000Z"
	// lastWords is how long after a job's end the entry that says so is awaited.
	lastWords = 5 * time.Second
)

func (w Weir) logsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", Usage: "print a job's log", ArgsUsage: "ID",
		Description: "On a cluster, that is what was logged while its present leader led.\n\nweir logs -f --log-level warn totals",
		Flags: slices.Concat([]cli.Flag{
			switchFlag("follow", "go on printing until the job ends", "f"),
			&cli.UintFlag{Name: "tail", Aliases: []string{"n"}, Usage: "begin with the last `N` entries, up to 1000", DefaultText: "all that are kept"},
		}, logFlags(logs.Debug, ""), []cli.Flag{addressFlag()}),
		Action: w.jobAction(1, 1, (*invocation).logs),
	}
}

// logReader prints one job's log.
type logReader struct {
	logStyle
	site site
	id   string
	out  io.Writer

	after string
	last  logs.Entry // whether or not it was printed
}

func (in *invocation) logs() error {
	style, err := in.logStyle()
	if err != nil {
		return err
	}
	job, err := in.namedJob()
	if err != nil {
		return err
	}
	style.json = style.json || in.Bool("json")
	ctx, r := in.Context.Context, logReader{logStyle: style, site: in.site, id: job.ID, out: os.Stdout, after: logs.Start}
	tail, err := in.site.log(ctx, job.ID, "")
	if err != nil {
		return err
	}
	if in.IsSet("tail") {
		err = r.print(tail, in.Uint("tail"))
	} else if n := len(tail.Entries); n > 0 { // a job may log faster than this reads
		err = r.catchUp(ctx, func() bool { return r.after == tail.Next || r.last.Time.After(tail.Entries[n-1].Time.Add(time.Second)) })
	} else {
		err = r.catchUp(ctx, nil)
	}
	if err != nil || !in.Bool("follow") {
		return err
	}
	return r.follow(ctx)
}

// catchUp prints pages until there is none, or it has printed enough.
func (r *logReader) catchUp(ctx context.Context, enough func() bool) error {
	for enough == nil || !enough() {
		page, err := r.site.log(ctx, r.id, r.after)
		if err == nil {
			err = r.print(page, uint(len(page.Entries)))
		}
		if err != nil || len(page.Entries) == 0 {
			return err
		}
	}
	return nil
}

// follow outlasts a change of leader.
func (r *logReader) follow(ctx context.Context) error {
	for heard, silent := time.Now(), false; ; time.Sleep(followPause) {
		job, err := r.site.find(ctx, r.id)
		if err == nil {
			err = r.catchUp(ctx, nil)
		}
		switch {
		case err == nil && job.State.Ended() && (saysEnd(r.last, job) || time.Since(job.Ended).Abs() > lastWords):
			return nil
		case err == nil:
			heard, silent = time.Now(), false
		case fault.CodeOf(err) != fault.Unavailable || time.Since(heard) > followPatience:
			return err
		case !silent:
			tell("waiting for the cluster: " + err.Error())
			silent = true
		}
	}
}

func saysEnd(e logs.Entry, job node.Status) bool {
	rest, about := strings.CutPrefix(e.Message, "job "+job.ID+" ")
	return about && (rest == "is "+string(job.State) || strings.HasPrefix(rest, "failed: "))
}

// print writes the last of a page's entries that are of the level.
func (r *logReader) print(page node.LogPage, most uint) error {
	if r.after = page.Next; len(page.Entries) > 0 {
		r.last = page.Entries[len(page.Entries)-1]
	}
	entries := slices.DeleteFunc(page.Entries, func(e logs.Entry) bool { return e.Level < r.least })
	entries = entries[uint(len(entries))-min(uint(len(entries)), most):]
	if r.json {
		return logs.Encode(r.out, entries...)
	}
	var text bytes.Buffer
	for _, e := range entries { // further lines are indented, so that none passes for an entry
		fmt.Fprintf(&text, "%s %-5s %s\n", e.Time.UTC().Format(millisLayout), strings.ToUpper(e.Level.String()), strings.ReplaceAll(printable(e.Body()), "\n", "\n    "))
	}
	_, err := text.WriteTo(r.out)
	return err
}
