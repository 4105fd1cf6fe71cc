package files

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/jobs"
)

func TestTimesFarAheadAreRefusedButNoLocalTimeIs(t *testing.T) {
	clocked, ok := Lines("in").(jobs.Clocked)
	if !ok || clocked.MaxAhead() <= 14*time.Hour || clocked.MaxAhead() > 24*time.Hour {
		t.Error("the default limit does not lie between the furthest time zone and a day")
	}
}

// looked is decoded with the help of a service, which is down while registryDown is set.
type looked string

var registryDown bool

func (l *looked) UnmarshalJSON(data []byte) error {
	if registryDown && string(data) == "2" {
		return jobs.Transient(errors.New("503"))
	}
	*l = looked(data)
	return nil
}

func TestATransientErrorInDecodingRejectsNothing(t *testing.T) {
	type record struct{ N looked }
	source := Read[record](write(t, t.TempDir(), "a.jsonl", `{"N":1}`+"\n"+`{"N":2}`+"\n"))
	registryDown = true
	r, err := readAll(t, source, nil)
	registryDown = false
	retried(t, err, "a.jsonl:2:", "503")
	r.restart(source)
	must(t, r.drain())
	equal(t, r.records, record{"1"}, record{"2"})
	equal(t, r.rejected)
}

func TestInvalidUTF16IsRejectedAndARealReplacementCharacterIsNot(t *testing.T) {
	unmarked := func(text string) string { return inUTF16(text, false)[2:] }
	content := inUTF16("a\ufffd\n", false)
	for _, invalid := range []string{"\x00\xd8", "\x00\xdc", "\x00\xdc\x00\xdc", "\x00\xd8" + unmarked("\ufffd")} {
		content += invalid + unmarked("\n")
	}
	r := mustRead(t, Lines(write(t, t.TempDir(), "a", content+unmarked("😀\nb")+"\x00")), nil)
	equal(t, r.records, "a\ufffd", "😀")
	equal(t, []int{len(r.rejected)}, 5)
}

func TestRunningOutOfDescriptorsIsAPassingFault(t *testing.T) {
	dir := t.TempDir()
	source := Lines(dir, Follow(true))
	r := mustStart(t, source, nil)
	write(t, dir, "a", "one\n")
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: limit.Max}))
	err := r.discover()
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	retried(t, err, "too many open files")
	r.restart(source)
	r.await(1)
}
