package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/savepoint"
)

var newSet = flag.String("release", "", "has TestWhatReleasesStored first write the set of this `number`, which must be new")

// portions are the numbers of relics that a job has read at each snapshot, and at the end. Every set depends on the first and the last.
var portions = [...]int64{300, 306, 313, 360}

// writeSet has this build write a folder of testdata/released. The folder appears whole or not at all.
func writeSet(t *testing.T, number string) {
	folder := filepath.Join(releasedFolder, number)
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and a set is never written twice; give -release the next number", folder)
	}
	draft := newUser(t)
	draft.write(versionsFile, currentVersions())
	for name, write := range map[string]func(*user) transcript{
		"states": func(u *user) transcript { return u.storeEverySnapshot("test:released-states", nil) },
		"large":  func(u *user) transcript { return u.storeEverySnapshot("test:released-large", nil) },
		"connectors": func(u *user) transcript {
			return u.storeEverySnapshot("test:released-connectors", u.startReleasedServers(nil))
		},
		"user-totals": func(u *user) transcript { return u.storeAStop("user-totals --input in/relics.jsonl") },
		"user-windows": func(u *user) transcript {
			return u.storeAStop("user-windows --window sliding:1m/20s --delay 10s --input in/relics.jsonl")
		},
		"wordcount": func(u *user) transcript { return u.storeAStop("wordcount --input in/relics.txt") },
		"lineage":   (*user).storeALineage,
		"cluster":   (*user).storeACluster,
	} {
		t.Run("write-"+name, func(t *testing.T) {
			u := newRootlessUser(t)
			u.pack(write(u), draft.path(name+".zip"))
		})
	}
	if t.Failed() {
		t.FailNow()
	}
	draft.check(os.CopyFS(folder, os.DirFS(draft.dir)))
}

// addRelics appends a portion to the files in "in", and gives it to the servers if there are any. Some relics are out of order.
func (u *user) addRelics(portion int, servers *releasedServers) {
	var from int64
	if portion > 0 {
		from = portions[portion-1]
	} else {
		u.write("in/relics.jsonl", "")
		u.write("in/relics.txt", "")
		u.write("in/relics.csv", "\uFEFFn,time\r\n")
	}
	var lines, text, csv string
	for n := from; n < portions[portion]; n++ {
		at := n * 1000
		if n%7 == 0 {
			at -= 9000
		}
		lines += fmt.Sprintf(`{"n":%d,"time":%d,"user":"u%d","amount":%[1]d}`+"\n", n, at, n%50)
		text, csv = text+fmt.Sprintf("line w%d of %d\n", n%9, n), csv+fmt.Sprintf("%d,%d\r\n", n, at)
	}
	u.appendTo("in/relics.jsonl", lines)
	u.appendTo("in/relics.txt", text)
	u.appendTo("in/relics.csv", csv)
	if servers != nil {
		servers.fill(portions[portion])
	}
}

// undisturbed returns what a job writes for all of the input in one go, which no snapshot has a part in.
func (u *user) undisturbed(j string) []string {
	other := newUserIn(u.t, u.t.TempDir())
	other.env = append(slices.Clone(u.env), "PWD="+other.dir)
	other.check(os.CopyFS(other.path("in"), os.DirFS(u.path("in"))))
	other.run(argv("run -p 1 " + j + " --output out")...)
	return other.committed("out")
}

func without(all, some []string) []string {
	all = slices.Clone(all)
	for _, line := range some {
		i := slices.Index(all, line)
		all = slices.Delete(all, i, i+1)
	}
	return all
}

// keepSavepoint moves a savepoint to a folder with a plain name, and returns the questions about it.
func (u *user) keepSavepoint(printed, name string) []string {
	u.check(os.Rename(u.path(strings.TrimPrefix(printed, ownFolder)), u.path(name)))
	return []string{"inspect --verify --json " + name, "state export " + name}
}

func (u *user) answers(questions ...string) (all []answer) {
	for _, question := range questions {
		all = append(all, answer{question, u.run(argv(question)...)})
	}
	return all
}

func (u *user) storeAStop(j string) transcript {
	u.addRelics(0, nil)
	id := u.run(argv("run -d -p 2 " + j + " --output out --follow")...)
	u.awaitRecords(id, uint64(portions[0]))
	questions := u.keepSavepoint(u.run("stop", id), "savepoint")
	for portion := 1; portion < len(portions); portion++ {
		u.addRelics(portion, nil)
	}
	u.awaitNoProcesses()
	return transcript{
		Answers: u.answers(append(questions, "list -a --json", "status --json "+id, "history --json "+id)...),
		Sequels: []sequel{{Name: "savepoint", Commands: []string{"run -p 3 -s savepoint " + j + " --output out"}, Folders: []string{"out"}, Lines: u.undisturbed(j)}},
	}
}

// storeEverySnapshot leaves a canonical savepoint and its text, a later native one, and a job that was killed at a third checkpoint.
func (u *user) storeEverySnapshot(j string, servers *releasedServers) transcript {
	j += " --input in"
	sources := int64(4)
	if servers == nil {
		j += "/relics.jsonl"
		sources = 1
	}
	u.addRelics(0, servers)
	id := u.run(argv("run -d -p 2 --name kept --key-groups 16 --checkpoint-interval 0 --checkpoints-retained 2 " + j + " --output out --follow")...)
	var questions, owed []string
	var written [3][]string
	for portion, name := range []string{"canonical", "native", "last"} {
		u.awaitRecords(id, uint64(portions[portion]*sources))
		if servers != nil {
			servers.takeCommits()
		}
		questions = append(questions, u.keepSavepoint(u.run("savepoint", "--format", strings.Replace(name, "last", "native", 1), id), name)...)
		written[portion] = u.committed("out")
		if name == "last" {
			u.killSupervisor(id)
			if servers != nil {
				owed = servers.takeCommits()
			}
		}
		u.addRelics(portion+1, servers)
	}
	checkpoints := "home/checkpoints/" + id
	u.check(os.RemoveAll(u.path("last")))
	u.unpublishNewest(checkpoints)
	u.forgetCommits(u.path(checkpoints))
	u.write("exported.jsonl", u.run("state", "export", "canonical")+"\n")

	whole := u.undisturbed(j)
	restore := func(name string, portion int, commands ...string) sequel {
		rest := without(whole, written[portion])
		s := sequel{Name: name, Commands: commands, Folders: []string{"new"}, Lines: rest}
		s.Commands[len(commands)-1] += " " + j + " --output new"
		if portion == 2 {
			s.Folders = []string{"out", "new"}
			s.Lines = whole
			s.Owed = owed
		}
		if servers != nil {
			s.Produced = rest
		}
		return s
	}
	return transcript{
		Answers: u.answers(append(questions[:4], "inspect --verify --json "+checkpoints, "state export "+checkpoints, "list -a --json", "status --json kept", "history --json kept")...),
		Sequels: []sequel{
			restore("canonical", 0, "run -p 3 --backend memory -s canonical"),
			restore("text", 0, "state import exported.jsonl imported", "run -p 1 -s ?"),
			restore("native", 1, "run -p 2 -s native"),
			restore("checkpoint", 2, "run -p 3 --key-groups 7 -s "+checkpoints),
			restore("resume", 2, "run -p 2 --name kept --resume"),
		},
		Plan: "run --dry-run --json -p 2 -s " + checkpoints + " " + j + " --output new",
	}
}

// storeALineage leaves a job that was restored from another, upgraded, rewound and resumed, and a drained child of it.
// The folder "early" holds just the output that they account for, and "out" also what the rewind gave up.
func (u *user) storeALineage() transcript {
	const job = " user-totals --input in/relics.jsonl --output "
	u.addRelics(0, nil)
	parent := u.run(argv("run -d -p 2" + job + "out --follow")...)
	u.awaitRecords(parent, uint64(portions[0]))
	u.run(argv("run -d -p 2 --name kept -s ?"+job+"out --follow", u.run("stop", parent))...)
	u.addRelics(1, nil)
	u.awaitCommittedBySavepoints("kept", "out", int(portions[1]))
	u.run(argv("upgrade --probation 0 kept -- --rate 90000")...)
	u.check(os.Mkdir(u.path("early"), 0o777))
	parts, _ := filepath.Glob(u.path("out", "part-*"))
	for _, part := range parts {
		u.check(os.Link(part, u.path("early", filepath.Base(part))))
	}
	u.addRelics(2, nil)
	u.awaitCommittedBySavepoints("kept", "out", int(portions[2]))
	u.run(argv("rollback --probation 0 --rewind kept -- --output mended")...)
	u.awaitCommittedBySavepoints("kept", "mended", int(portions[2]-portions[1]))
	u.run("cancel", "kept")
	u.run("resume", "kept")
	questions := u.keepSavepoint(u.run("stop", "kept"), "rewound")
	child := u.run(argv("run -d -s rewound" + job + "mended --follow")...)
	questions = append(questions, u.keepSavepoint(u.run("stop", "--drain", child), "drained")...)
	u.addRelics(3, nil)
	u.awaitNoProcesses()

	whole := u.undisturbed("user-totals --input in/relics.jsonl")
	both := []string{"early", "mended"}
	return transcript{
		Answers: u.answers(append(questions, "list -a --json", "status --json kept", "history --json kept")...),
		Sequels: []sequel{
			{Name: "rewound", Commands: []string{"run -s rewound" + job + "mended"}, Folders: both, Lines: whole},
			{Name: "drained", Commands: []string{"run --allow-drained -s drained" + job + "early"}, Folders: both, Lines: whole},
			{Name: "resume", Commands: []string{"run --name kept --resume" + job + "early"}, Folders: both, Lines: whole},
		},
		Refusals: map[string]string{
			"run -s drained" + job + "mended":              "--allow-drained",
			"run -s rewound" + job + "out":                 "--allow-duplicates",
			"run --allow-drained -s drained" + job + "out": "--allow-duplicates",
			"upgrade kept -- --output out":                 "--allow-duplicates",
		},
	}
}

// killSupervisor finds it as the parent of the job's worker.
func (u *user) killSupervisor(id string) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", u.awaitState(id, job.Running).PIDs[0]))
	u.check(err)
	_, rest, _ := strings.Cut(string(status), "PPid:")
	var parent int
	_, err = fmt.Sscan(rest, &parent)
	u.check(err)
	u.check(syscall.Kill(parent, syscall.SIGKILL))
	u.awaitNoProcesses()
}

// unpublishNewest leaves the output as a crash between the newest checkpoint and its commits would have.
func (u *user) unpublishNewest(checkpoints string) {
	newest, err := savepoint.OpenPath(u.t.Context(), u.path(checkpoints))
	u.check(err)
	parts, _ := filepath.Glob(u.path("out", fmt.Sprintf("part-%s-%012d-*", newest.JobId, newest.Checkpoint)))
	for _, part := range parts {
		u.check(os.Rename(part, u.path("out", "."+strings.TrimSuffix(filepath.Base(part), "jsonl")+"staged")))
	}
	if len(parts) == 0 {
		u.t.Fatal("the newest checkpoint owes nothing")
	}
	if chunks := newest.Operator("chunks"); chunks != nil && len(chunks.Runs) < 3*int(chunks.Parallelism) {
		u.t.Fatalf("the newest checkpoint does not build on the two before it: %v", chunks.Runs)
	}
}

// storeACluster leaves a node that was shut down, with a job that has ended and one that it is to go on with.
func (u *user) storeACluster() transcript {
	const job = "user-totals --input in/relics.jsonl"
	u.addRelics(0, nil)
	m := u.releasedMember()
	m.start()
	f := m.fleet
	for _, name := range []string{"ended", "kept"} {
		f.awaitRecords(f.run(argv("run -d -p 2 --name ? "+job+" --output ? --follow", name, name)...), uint64(portions[0]))
	}
	f.run("stop", "ended")
	f.run("savepoint", "kept")
	f.run("rescale", "-p", "3", "kept")
	answers := f.answers("status --json ended", "history --json ended", "history --json kept")
	answers = append(answers, answer{"nodes --json", fmt.Sprintf(`{"nodes":[{"id":%q,"voter":true}]}`, f.nodes().Nodes[0].ID)})
	f.stop(m)
	for portion := 1; portion < len(portions); portion++ {
		u.addRelics(portion, nil)
	}
	u.check(os.RemoveAll(u.path(m.dir, "tls"))) // every start writes its keys anew
	whole := u.undisturbed(job)
	return transcript{Cluster: true, Answers: answers, Sequels: []sequel{
		{Name: "kept", Commands: []string{"stop kept"}, Folders: []string{"kept"}, Lines: whole},
		{Name: "ended", Commands: []string{"run -d --name ended --resume " + job + " --output ended"}, Folders: []string{"ended"}, Lines: whole},
	}}
}

// pack writes the user's folder and a transcript to an archive, unless they say anything of this machine.
func (u *user) pack(said transcript, archive string) {
	text, err := json.MarshalIndent(said, "", " ")
	u.check(err)
	u.write(transcriptFile, string(text))
	u.check(os.RemoveAll(u.path("home", "work")))
	project, err := filepath.Abs("../..")
	u.check(err)
	host, err := os.Hostname()
	u.check(err)
	u.check(filepath.WalkDir(u.dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		} else if entry.Type() == fs.ModeSocket {
			return os.Remove(name)
		}
		content, err := os.ReadFile(name)
		for _, private := range []string{os.TempDir() + "/", project, os.Getenv("HOME") + "/", host} {
			if len(private) > 4 && bytes.Contains(content, []byte(private)) { // a shorter one may be there by chance
				return fmt.Errorf("%s holds %q", name, private)
			}
		}
		return err
	}))
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	u.check(errors.Join(w.AddFS(os.DirFS(u.dir)), w.Close(), os.WriteFile(archive, packed.Bytes(), 0o666)))
}
