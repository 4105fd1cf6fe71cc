package e2e

import (
	"archive/zip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/stored"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint"
	"github.com/weir-io/weir/savepoint/plan"
)

// docs/formats.md says what these files are, and how to add to them.
const (
	releasedFolder = "testdata/released"
	versionsFile   = "versions.txt"
	transcriptFile = "transcript.json"
)

// transcript is what a release said of the files that it had stored, and what must come of them.
type transcript struct {
	// Cluster says that the commands go to the node whose folder this is.
	Cluster bool
	Answers []answer
	Sequels []sequel
	// Refusals are commands that must fail, each with the flag that would lift its refusal.
	Refusals map[string]string
	// Plan is a dry run that takes in every state, if there is one.
	Plan string
}

// answer is a command that changes nothing, and the JSON that it printed.
type answer struct{ Command, Stdout string }

// sequel is a way to go on from the files. In a command, "?" is what the one before printed.
type sequel struct {
	Name     string
	Commands []string
	// Lines are what the Folders must hold in the end.
	Folders, Lines []string
	// Produced is what Kafka must get, if the job uses the servers, and Owed the transactions that it must be told to commit.
	Produced, Owed []string
}

// ownFolder is, to any process, the folder that it runs in.
const ownFolder = "/proc/self/cwd"

// newRootlessUser's weir knows its folder only as ownFolder. So the absolute paths that it stores hold wherever the folder goes.
func newRootlessUser(t testing.TB) *user {
	u := newUser(t)
	u.env = append(u.env, "PWD="+ownFolder, "WEIR_HOME="+ownFolder+"/home")
	return u
}

func (u *user) unpack(archive string) (said transcript) {
	u.t.Helper()
	packed, err := zip.OpenReader(archive)
	u.check(err)
	defer packed.Close()
	u.check(os.CopyFS(u.dir, packed))
	u.check(json.Unmarshal([]byte(u.contentOf(transcriptFile)), &said))
	return said
}

// newestSet returns its folder. Sets are numbered from 1, with no gaps.
func newestSet() string {
	sets, _ := filepath.Glob(filepath.Join(releasedFolder, "*", versionsFile))
	return filepath.Join(releasedFolder, strconv.Itoa(len(sets)))
}

func currentVersions() (text string) {
	for _, f := range stored.Formats() {
		text += fmt.Sprintln(f.Name, f.Version)
	}
	return text
}

func TestWhatReleasesStored(t *testing.T) {
	if *newSet != "" {
		writeSet(t, *newSet)
	}
	t.Parallel()
	archives, _ := filepath.Glob(filepath.Join(releasedFolder, "*", "*.zip"))
	if len(archives) == 0 {
		t.Fatal("there is nothing in", releasedFolder)
	}
	for _, archive := range archives {
		t.Run(strings.TrimSuffix(strings.TrimPrefix(archive, releasedFolder+"/"), ".zip"), func(t *testing.T) {
			t.Parallel()
			u := newRootlessUser(t)
			said := u.unpack(archive)
			if said.Cluster {
				u.replayOnCluster(said)
				return
			}
			u.mustAnswer(said.Answers)
			for command, flag := range said.Refusals {
				u.mustFail(u.try(argv(command)...), 1, flag)
			}
			for _, s := range said.Sequels {
				t.Run(s.Name, func(t *testing.T) {
					u := newRootlessUser(t)
					u.unpack(archive)
					u.goOn(s, archive == filepath.Join(releasedFolder, "1", "states.zip"))
				})
			}
		})
	}
}

func (u *user) goOn(s sequel, expiredByWatermark bool) {
	var servers *releasedServers
	if s.Produced != nil {
		servers = u.startReleasedServers(s.Owed)
		servers.fill(portions[len(portions)-1])
	}
	var printed string
	for _, command := range s.Commands {
		printed = u.run(argv(command, printed)...)
	}
	if expiredByWatermark {
		u.mustMatch(withYoungEntries(u.committed(s.Folders...)), withYoungEntries(s.Lines))
	} else {
		u.mustHaveCommitted(s.Lines, s.Folders...)
	}
	if servers != nil {
		servers.mustHaveCommitted(s.Produced)
		commits := servers.takeCommits()
		for _, owed := range s.Owed {
			if !slices.Contains(commits, owed) {
				u.t.Errorf("the broker was told %q, and not %q", commits, owed)
			}
		}
	}
}

// finding is a line of releasedKeyed: the record, two values, and then a value, a list and a map that live 22 s in event time.
var finding = regexp.MustCompile(`^"(\d+) finds (\S+ \S+) (\d+) \[(.*)\] map\[(.*)\] (.*)`)

// withYoungEntries leaves out of such lines the entries that may be near the end of their life. In the build that wrote
// set 1 the watermark ended a life, and now the reader's own time does. Both keep what the last 12 relics wrote.
func withYoungEntries(lines []string) []string {
	lines = slices.Clone(lines)
	for i, line := range lines {
		m := finding.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		reader, _ := strconv.Atoi(m[1])
		young := func(entries string) []string {
			return slices.DeleteFunc(strings.Fields(entries), func(entry string) bool {
				number, _, _ := strings.Cut(entry, ":")
				writer, _ := strconv.Atoi(number)
				return reader-writer > 12
			})
		}
		lines[i] = fmt.Sprintln(reader, "finds", m[2], young(m[3]), young(m[4]), young(m[5]), m[6])
	}
	return lines
}

func (u *user) replayOnCluster(said transcript) {
	m := u.releasedMember()
	m.start()
	f := m.fleet
	for _, j := range f.jobs() {
		if !j.State.Ended() {
			f.awaitRecords(j.ID, uint64(portions[len(portions)-1]-portions[0]))
		}
	}
	f.mustAnswer(said.Answers)
	for _, s := range said.Sequels {
		for _, command := range s.Commands {
			f.run(argv(command)...)
		}
		for _, j := range f.jobs() {
			f.awaitState(j.ID, job.Finished)
		}
		f.mustHaveCommitted(s.Lines, s.Folders...)
	}
	f.stop(m)
}

func (u *user) mustAnswer(answers []answer) {
	u.t.Helper()
	for _, a := range answers {
		if lost := lostOf(u.jsonValues(a.Stdout), u.jsonValues(u.run(argv(a.Command)...)), "line"); lost != "" {
			u.t.Errorf("weir %s: %s", a.Command, lost)
		}
	}
}

func (u *user) jsonValues(text string) (values []any) {
	u.t.Helper()
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	for {
		var value any
		err := in.Decode(&value)
		if err == io.EOF {
			return values
		}
		u.check(err)
		if line, ok := value.(map[string]any); ok && line["type"] == "header" {
			delete(line, "version") // that of the build
		}
		values = append(values, value)
	}
}

// lostOf says what of a JSON value a later one lacks, or "". Objects may have gained fields, and errors may be reworded.
func lostOf(was, now any, at string) string {
	switch was := was.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for name, value := range was {
			if _, kept := now[name]; !kept {
				return at + "." + name + " is gone"
			} else if lost := lostOf(value, now[name], at+"."+name); lost != "" && (name != "error" || value == "") {
				return lost
			}
		}
	case []any:
		now, isArray := now.([]any)
		if !isArray || len(now) != len(was) {
			return fmt.Sprintf("%s had %d elements, and has %d", at, len(was), len(now))
		}
		for i := range was {
			if lost := lostOf(was[i], now[i], fmt.Sprintf("%s[%d]", at, i)); lost != "" {
				return lost
			}
		}
	default:
		if was != now {
			return fmt.Sprintf("%s was %v, and is %v", at, was, now)
		}
	}
	return ""
}

// An older weir would take a position that has gained a field for one that has lost it, were the version not raised.
func TestThisBuildStoresWhatTheNewestSetHolds(t *testing.T) {
	t.Parallel()
	const advice = "; raise the version, and add a set as docs/formats.md says"
	if versions, _ := os.ReadFile(filepath.Join(newestSet(), versionsFile)); string(versions) != currentVersions() {
		t.Fatalf("the newest set has\n%sand this build\n%sso add a set, as docs/formats.md says", versions, currentVersions())
	}
	seen := map[string]bool{}
	for _, name := range []string{"states.zip", "connectors.zip"} {
		u := newRootlessUser(t)
		var p plan.Plan
		u.check(json.Unmarshal([]byte(u.run(argv(u.unpack(filepath.Join(newestSet(), name)).Plan)...)), &p))
		for _, change := range p.Changes {
			if change.State != "" && change.Fate != plan.Restored {
				t.Errorf("%s %q%s", change, change.Details, advice)
			}
		}
		saved, err := savepoint.OpenPath(t.Context(), u.path("native"))
		u.check(err)
		for _, o := range saved.Operators {
			for _, s := range o.States {
				if s.Count() == 0 {
					t.Errorf("state %q of operator %q is empty, so it shows nothing", s.Name, o.Uid)
				}
				seen[s.Kind.String()] = true
				noteEncodings(s.Value.Decode(), seen)
			}
		}
	}
	wanted := []string{"avro", "protobuf"}
	for number, kind := range wire.State_Kind_name {
		if number != 0 {
			wanted = append(wanted, kind)
		}
	}
	for kind := codec.Kind(1); !strings.HasPrefix(kind.String(), "kind "); kind++ {
		wanted = append(wanted, kind.String())
	}
	for _, kind := range wanted {
		if !seen[kind] {
			t.Errorf("the newest set has no %s%s", kind, advice)
		}
	}
}

func noteEncodings(s *codec.Schema, seen map[string]bool) {
	if s != nil {
		seen[s.Kind.String()], seen[s.Format] = true, true
		noteEncodings(s.Elem, seen)
		for _, f := range s.Fields {
			noteEncodings(f.Schema, seen)
		}
	}
}

func TestWhatANewerWeirStoredIsRefusedByVersionAndLeftAlone(t *testing.T) {
	t.Parallel()
	const resume, header, checksum = "run --name kept --resume test:released-states --input in/relics.jsonl --output out", 12, 4
	seal := func(content []byte) string {
		return string(binary.LittleEndian.AppendUint32(content, crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli))))
	}
	envelope := func(_ *user, old string) string { return seal([]byte(old[:header-4] + "c\x00\x00\x00anything at all")) }
	keyHash := func(u *user, old string) string {
		content, err := proto.MarshalOptions{}.MarshalAppend([]byte(old[:len(old)-checksum]), &wire.Metadata{HashVersion: 99})
		u.check(err)
		return seal(content)
	}
	object := func(*user, string) string {
		return `{"type":"header","version":99,"status":"anything","ports":[]}` + "\n"
	}
	for _, c := range []struct {
		format, files, command string
		newer                  func(u *user, old string) string
	}{
		{"snapshot", "canonical/_metadata", "inspect canonical", envelope},
		{"snapshot", "home/checkpoints/*/chk-*/_metadata", resume, envelope},
		{"snapshot", "home/checkpoints/*/_job/*", resume, envelope},
		{"snapshot", "home/checkpoints/*/_job/*", "rm kept", envelope},
		{"snapshot", "home/checkpoints/_names/*/0*", strings.Replace(resume, "--resume", "--fresh", 1), envelope},
		{"key_hash", "native/_metadata", "state export native", keyHash},
		{"state_text", "exported.jsonl", "state import exported.jsonl imported", object},
		{"job_record", "home/jobs/*/job.json", resume, object},
		{"job_record", "home/jobs/*/job.json", "rm kept", object},
		{"node", "node/node.json", "node --data-dir node --listen 127.0.0.1:0 --storage storage", object},
	} {
		t.Run(c.format, func(t *testing.T) {
			u := newRootlessUser(t)
			u.unpack(filepath.Join(newestSet(), "states.zip"))
			u.write("node/node.json", "")
			names, _ := fs.Glob(os.DirFS(u.dir), c.files)
			written := map[string]string{}
			for _, name := range names {
				written[name] = c.newer(u, u.contentOf(name))
				u.write(name, written[name])
			}
			u.mustFail(u.try(argv(c.command)...), 1, c.format+" format version 99", "use a newer weir")
			for name, content := range written {
				if u.contentOf(name) != content {
					t.Errorf("weir %s changed %s", c.command, name)
				}
			}
		})
	}
}

// opensWhatReleasesStored is a part of TestAnInstalledWeir. A plugin goes on from the savepoint of a built-in job.
func opensWhatReleasesStored(u *user) {
	for _, name := range []string{"states.zip", "connectors.zip"} {
		other := newRootlessUser(u.t)
		other.weir = u.weir
		other.mustAnswer(other.unpack(filepath.Join(releasedFolder, "1", name)).Answers)
	}
	other := newUser(u.t)
	whole := other.unpack(filepath.Join(releasedFolder, "1", "user-totals.zip")).Sequels[0].Lines
	restore := func(j string) []string {
		return argv("run -s ? ? --input ? --output ?", other.path("savepoint"), j, other.path("in", "relics.jsonl"), other.path("out"))
	}
	u.run("init", "job")
	u.run(restore("./job")...)
	other.mustHaveCommitted(whole, "out")

	u.edit("job/job.go", "jobs.Value[string,", "jobs.Value[[]byte,")
	u.edit("job/job.go", "jobs.Context[string,", "jobs.Context[[]byte,")
	u.edit("job/job.go", "string { return e.User }", "[]byte { return []byte(e.User) }")
	u.mustFail(u.try(restore("./job")...), 1, "its key type has changed")
}
