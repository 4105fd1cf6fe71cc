package files

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/weir-io/weir/jobs"
)

// A transaction's file has three names in turn:
//
//	.part-JOB-open-SUBTASK-ATTEMPT-UID.staged        being written
//	.part-JOB-CHECKPOINT-SUBTASK-ATTEMPT-UID.staged  prepared
//	part-JOB-CHECKPOINT-SUBTASK-ATTEMPT-UID.jsonl    committed
//
// Numbers are padded with zeros, so a job's parts sort in checkpoint order.
// The sink also keeps these files in the folder:
//
//	.part-JOB-copy-SUBTASK-ATTEMPT-UID.staged              replaces a staged file that someone removed
//	.published-JOB-CHECKPOINT-SUBTASK-ATTEMPT-UID.receipt  the last part that a subtask published; empty
//	.writer-JOB-SUBTASK-ATTEMPT-UID.lock                   the job's claim on the folder; empty
var (
	partFile    = fileKind{"part-", ".jsonl"}
	stagedFile  = fileKind{".part-", ".staged"}
	receiptFile = fileKind{".published-", ".receipt"}
	claimFile   = fileKind{".writer-", ".lock"}
)

// fileKind is how the names of one kind of file begin and end.
type fileKind struct{ prefix, suffix string }

// writer is one subtask of a sink in one attempt.
type writer struct {
	job              string
	subtask, attempt uint64
	uid              string // as uidInName encodes it
}

func writerOf(task jobs.Task) writer {
	return writer{job: task.JobID, subtask: uint64(task.Subtask), attempt: task.Attempt, uid: uidInName(task.UID)}
}

// outputFile is a file that the sink has named.
type outputFile struct {
	name string
	writer
	checkpoint uint64 // 0 if the name has none
}

// name returns the name of one of a writer's files. stage is a checkpoint's number, "open" or "copy".
func (k fileKind) name(w writer, stage string) string {
	return fmt.Sprintf("%s%s-%s-%05d-%04d-%s%s", k.prefix, w.job, stage, w.subtask, w.attempt, w.uid, k.suffix)
}

func (k fileKind) nameAt(w writer, checkpoint uint64) string {
	return k.name(w, fmt.Sprintf("%012d", checkpoint))
}

// parse reports whether a name is of this kind, and what it says.
func (k fileKind) parse(name string) (outputFile, bool) {
	rest, hasPrefix := strings.CutPrefix(name, k.prefix)
	rest, hasSuffix := strings.CutSuffix(rest, k.suffix)
	if !hasPrefix || !hasSuffix {
		return outputFile{}, false
	}
	valid := true
	next := func() (field string) {
		var found bool
		field, rest, found = strings.Cut(rest, "-")
		valid = valid && found
		return field
	}
	number := func(digits string) uint64 {
		n, err := strconv.ParseUint(digits, 10, 64)
		valid = valid && err == nil
		return n
	}
	f := outputFile{name: name}
	f.job = next()
	if k != claimFile {
		stage := next()
		if k != stagedFile || stage != "open" && stage != "copy" {
			f.checkpoint = number(stage)
		}
	}
	f.subtask = number(next())
	f.attempt = number(next())
	f.uid = rest
	return f, valid && !strings.Contains(f.uid, ".")
}

func partName(task jobs.Task, checkpoint uint64) string {
	return partFile.nameAt(writerOf(task), checkpoint)
}

func openName(task jobs.Task) string { return stagedFile.name(writerOf(task), "open") }

func stagedName(part string) string {
	return "." + strings.TrimSuffix(part, partFile.suffix) + stagedFile.suffix
}

func claimName(task jobs.Task) string {
	w := writerOf(task)
	return fmt.Sprintf("%s%s-%05d-%04d-%s%s", claimFile.prefix, w.job, w.subtask, w.attempt, w.uid, claimFile.suffix)
}

// uidInName encodes a UID for a file name, so that no two collide even on a case-insensitive file system.
func uidInName(uid string) string {
	const most, kept = 96, 63
	var b strings.Builder
	for _, c := range []byte(uid) {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "_%02x", c)
		}
	}
	if b.Len() <= most {
		return b.String()
	}
	sum := sha256.Sum256([]byte(uid))
	return fmt.Sprintf("%s~%x", b.String()[:kept], sum[:16])
}

// isCovered reports whether name is a part that the restored state accounts for.
func isCovered(name string, start jobs.Start) bool {
	part, ok := partFile.parse(name)
	return ok && start.Covers(part.job, part.checkpoint)
}

// isAbandoned reports whether the writer belongs to an attempt that is known to be dead.
func (w writer) isAbandoned(start jobs.Start) bool {
	last, known := start.Abandoned[w.job]
	return known && w.attempt <= last
}
