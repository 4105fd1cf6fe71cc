package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

// progressLine is what any step prints once it has taken some seconds.
var progressLine = regexp.MustCompile(`(?m)^[a-z ]+ \(.*\ds\)\n`)

// reimport passes a snapshot through its text and stdin, and checks that nothing has changed.
func (u *user) reimport(snapshot, dir string, edit func(lines []string)) string {
	u.t.Helper()
	text := u.run("state", "export", snapshot)
	lines := strings.Split(text, "\n")
	edit(lines)
	var stderr bytes.Buffer
	cmd := u.command(u.t.Context(), "state", "import", "-", dir)
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil || progressLine.ReplaceAllString(stderr.String(), "") != "" {
		u.t.Fatalf("%v: %s", err, &stderr)
	}
	imported := strings.TrimSpace(string(stdout))
	if u.inspect(imported).Kind != "canonical" || u.run("state", "diff", snapshot, imported) != "" {
		u.t.Fatalf("%s is no canonical copy of %s", imported, snapshot)
	}
	// The diff ignores some lines, and the header has been edited.
	content := func(text string) []string { return slices.Sorted(slices.Values(strings.Split(text, "\n")[1:])) }
	if !slices.Equal(content(u.run("state", "export", imported)), content(text)) {
		u.t.Fatalf("%s exports other lines than %s", imported, snapshot)
	}
	return imported
}

func unedited([]string) {}

func TestAJobRestoredFromAnImportOfEveryKindOfStateEqualsTheReference(t *testing.T) {
	const rounds = 5
	u := newParallelUser(t)
	want := append(wantOfKeyedKinds(rounds), wantOfWindowKinds(rounds)...)
	for n := range rounds * kindKeys {
		want.add("split %d", n)
		want.add("union %d", n)
	}
	restore := "--key-groups 8"
	read := 0
	before := ""
	for _, leg := range []struct {
		parallelism, until int
		format, groups     string
	}{{2, kindKeys * 5 / 2, "native", "8"}, {2, kindKeys * 15 / 4, "canonical", "13"}, {5, rounds * kindKeys, "canonical", "1"}} {
		for subtask := range leg.parallelism {
			share := read / leg.parallelism
			if leg.parallelism == 2 { // with no rescale, each subtask gets its own elements back
				share = strings.Count(before, `"state":"split","subtask":`+strconv.Itoa(subtask))
			}
			want.add("%d/%d starts with %d and %d", subtask, leg.parallelism, share, read)
		}
		u.allow(int64(leg.until))
		id := u.detach(restore+" -p ? --checkpoint-interval 500ms test:kinds", strconv.Itoa(leg.parallelism))
		saved := u.stopAfter(id, uint64(leg.until-read), "--format", leg.format, "--drain="+strconv.FormatBool(leg.until == rounds*kindKeys))
		before = u.run("state", "export", saved)
		if read == 0 {
			u.mustRefuseBrokenWindows(before)
		}
		restore = "-s " + u.reimport(saved, "imports", func(lines []string) {
			lines[0] = regexp.MustCompile(`"key_groups":\d+`).ReplaceAllString(lines[0], `"key_groups":`+leg.groups)
			slices.Reverse(lines[slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"operator"`) }):])
		})
		read = leg.until
	}
	u.mustHaveSaid("out", want...)
}

// mustRefuseBrokenWindows shows that an import knows the windows as the operators really store them.
func (u *user) mustRefuseBrokenWindows(text string) {
	u.t.Helper()
	for _, c := range []struct{ uid, pattern, replacement, says string }{
		{"sessions", `"Last":\d+`, `"Last":-1`, "before it begins"},
		{"counting", `"Count":\d+`, `"Count":3`, "from 1 to 2 records"},
		{"interval-join", `"Left":\[\{"Time":\d+`, `"Left":[{"Time":99999`, "in the order of time"},
	} {
		u.write("broken.jsonl", regexp.MustCompile(`(?m)^(\{"operator":"`+c.uid+`".*?)`+c.pattern).ReplaceAllString(text, "${1}"+c.replacement))
		u.mustFail(u.try("state", "import", "broken.jsonl", "refused"), 1, c.uid, c.says)
	}
	if _, err := os.Stat(u.path("refused")); err == nil {
		u.t.Fatal("a refused import made its folder")
	}
}

func TestAnImportCoversTheOutputThatItsOriginalDoes(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(4)
	first := u.run("stop", f.follow("-p 2 user-totals"))
	f.more()
	id := f.follow("-s ? -p 2 user-totals", u.reimport(first, "imports", unedited))
	older := u.reimport(u.run("savepoint", id), "imports", unedited)
	f.more()
	u.awaitRecords(id, 2*f.portion)
	newest := u.reimport(u.run("stop", id), "imports", unedited)
	u.awaitNoProcesses()

	u.mustRefuse(argv("-s ? user-totals --input events --output out", older), "output would be repeated")
	if o := f.finish("-s ? -p 3 user-totals", newest); strings.Contains(o.stderr, "warning") {
		t.Fatal(o.stderr)
	}
}

func TestAnImportOfACheckpointOwesItsCommits(t *testing.T) {
	u := newParallelUser(t)
	f := u.smallFeed(2)
	id := f.follow("-p 2 user-totals")
	u.run("stop", id)
	imported := u.reimport(u.awaitState(id, job.Finished).LastCheckpoint.Path, "imports", unedited)
	u.awaitNoProcesses()
	u.check(os.Rename(u.path("out"), u.path("away")))
	u.mustRefuse(argv("-s ? user-totals --input events --output out", imported), "--assume-committed")
	u.check(os.Rename(u.path("away"), u.path("out")))
	f.finish("-s ? user-totals", imported)
	u.mustHaveNothingStaged()
}

func TestStateIsImportedIntoABucket(t *testing.T) {
	u := newParallelUser(t)
	u.newSeaweed()
	f := u.smallFeed(2)
	f.finish("-s ? user-totals", u.reimport(u.run("stop", f.follow("-p 2 user-totals")), "s3://weir/imports", unedited))
}

// The page's sh blocks run as one script, which must print its json blocks.
func TestTheStatePageDoesWhatItSays(t *testing.T) {
	u := newParallelUser(t)
	page, err := os.ReadFile("../../docs/state.md")
	u.check(err)
	blocks := map[string]string{}
	for _, block := range regexp.MustCompile("(?ms)^```(sh|json)\n(.*?)^```$").FindAllStringSubmatch(string(page), -1) {
		blocks[block[1]] += block[2]
	}
	u.write("events/first.jsonl", `{"user":"ann","amount":5}`+"\n"+`{"user":"bob","amount":1}`+"\n"+`{"user":"ann","amount":7}`+"\n")
	u.awaitRecords(u.detach("--name totals user-totals --input events --output out --follow"), 3)

	var stderr bytes.Buffer
	shell := exec.CommandContext(t.Context(), "sh", "-ec", `weir() { "$0" "$@"; }`+"\n"+blocks["sh"], u.weir)
	shell.Dir = u.dir
	shell.Env = u.env
	shell.Stderr = &stderr
	if stdout, err := shell.Output(); err != nil || string(stdout) != blocks["json"] || len(stdout) == 0 {
		t.Fatalf("%v\n%s\nIt printed\n%s\nand the page has\n%s", err, &stderr, stdout, blocks["json"])
	}
}
