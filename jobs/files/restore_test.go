package files

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/fuzztest"
	"github.com/weir-io/weir/jobs"
)

// partlyRead returns a folder whose file "a" has had one of three lines read.
func partlyRead(t *testing.T) (dir string, at positions) {
	dir = t.TempDir()
	write(t, dir, "a", "one\ntwo\nthree\n")
	r := mustStart(t, Lines(dir), nil)
	r.limit = 1
	_, err := r.step()
	must(t, err)
	return dir, r.positions
}

func TestRestoreRefusesAFileThatIsNoLongerWhatWasRead(t *testing.T) {
	dir, at := partlyRead(t)
	for content, want := range map[string]string{
		"o":                 "3 bytes are missing",
		"":                  "4 bytes are missing",
		"One\ntwo\nthree\n": "first 4 bytes (to line 1) are not the ones that were read",
	} {
		path := write(t, dir, "a", content)
		_, err := start(t, Lines(dir), at)
		refused(t, err, path, want, "--drop events/a")
	}
	must(t, os.Remove(filepath.Join(dir, "a")))
	_, err := start(t, Lines(dir), at)
	refused(t, err, "a is gone", "10 of its 14 bytes unread", "--drop events/a")
}

func TestRestoreNoticesOneChangedByteAnywhere(t *testing.T) {
	dir := t.TempDir()
	content := strings.Repeat("0123456789\n", 60_000)
	write(t, dir, "my log", content)
	at := mustRead(t, Lines(dir), nil).positions
	for _, i := range []int{0, len(content) / 2, len(content) - 2} {
		write(t, dir, "my log", content[:i]+"x"+content[i+1:]+"more\n")
		_, err := start(t, Lines(dir), at)
		refused(t, err, "changed or replaced", "--drop 'events/my log'")
	}
}

func TestRestoreDoesNotReadAnUntouchedFileAgain(t *testing.T) {
	dir, at := partlyRead(t)
	path := filepath.Join(dir, "a")
	st, err := statPath(path)
	must(t, err)
	p := at["a"]
	p.Stamp = st.stamp()
	p.Checksum++ // only reading could tell
	mustStart(t, Lines(dir), positions{"a": p})

	grow(t, path, "four\n")
	_, err = start(t, Lines(dir), positions{"a": p})
	refused(t, err, "changed or replaced")
}

func TestAFileGainsAStampOnceThatIsReliable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := write(t, dir, "a", "one\n")
	at := mustRead(t, Lines(dir), nil).positions
	for deadline := time.Now().Add(30 * time.Second); at["a"].Stamp == 0 && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		at = mustRead(t, Lines(dir), at).positions
	}
	st, err := statPath(path)
	must(t, err)
	equal(t, []uint64{at["a"].Stamp}, st.stamp())

	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Chtimes(write(t, dir, "a", "One\n"), info.ModTime(), info.ModTime()))
	_, err = start(t, Lines(dir), at)
	refused(t, err, "changed or replaced")
}

func TestRestoreAcceptsHarmlessChanges(t *testing.T) {
	_, at := partlyRead(t)
	moved := t.TempDir()
	path := write(t, moved, "a", "one\nmended\nthree\nfour\n")
	r := mustRead(t, Lines(moved), at)
	equal(t, r.records, "mended", "three", "four")
	equal(t, mustRead(t, Lines(path), at).records, "mended", "three", "four")

	must(t, os.Remove(path))
	write(t, moved, "b", "one\nmended\nthree\nfour\n") // perhaps in the same inode
	equal(t, mustRead(t, Lines(moved), r.positions).records, "one", "mended", "three", "four")
}

func TestASingleFileCanLaterBeGivenByItsFolder(t *testing.T) {
	dir := t.TempDir()
	at := mustRead(t, Lines(write(t, dir, "a", "one\n")), nil).positions
	write(t, dir, "b", "two\n")
	equal(t, mustRead(t, Lines(dir), at).records, "two")
}

func TestRestoreRefusesWhenAFileThatWasNotBegunHasGone(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.csv", cleanCSV)
	unbegun, unfit := write(t, dir, "b.csv", cleanCSV), write(t, dir, "c.txt", "Some notes.\n")
	r := mustStart(t, Read[event](dir), nil)
	for len(r.records) == 0 {
		_, err := r.step()
		must(t, err)
	}
	must(t, os.Remove(unfit))
	write(t, dir, "b.csv", "user,amount\nmended,1\n")
	equal(t, mustRead(t, Read[event](dir), r.positions).records, event{"mended", 1})
	equal(t, mustRead(t, Read[event](dir, Exclude("b.*")), r.positions).records)
	must(t, os.Remove(unbegun))
	_, err := start(t, Read[event](dir), r.positions)
	refused(t, err, "b.csv is gone", "--drop events/b.csv")
}

func TestALastLineWithoutABreakMayOnlyGainOne(t *testing.T) {
	for _, c := range []struct{ before, added string }{
		{"one", "\ntwo\n"}, {"one", "\r\ntwo"}, {"one", "\rtwo"}, {"one\r", "\ntwo\n"}, {"one\r", "two\n"},
	} {
		path := write(t, t.TempDir(), "a", c.before)
		r := mustRead(t, Lines(path), nil)
		equal(t, r.records, "one")
		grow(t, path, c.added)
		r = mustRead(t, Lines(path), r.positions)
		equal(t, r.records, "two")
		if line := r.positions["a"].Line; line != 2 {
			t.Errorf("%q then %q: at line %d, want 2", c.before, c.added, line)
		}
	}

	path := write(t, t.TempDir(), "a.csv", "user,amount\nann,1")
	at := mustRead(t, Read[event](path), nil).positions
	grow(t, path, "00\n")
	_, err := start(t, Read[event](path), at)
	refused(t, err, "a.csv:2:", "has grown since", "--drop events/a.csv")
}

// randomFile returns a file in one of many forms, its events, and how many lines are bad.
func randomFile(random *rand.Rand) (content string, events []event, bad int) {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	csv := random.IntN(2) == 0
	separator := pick(",", ";", "\t")
	var text strings.Builder
	if csv {
		text.WriteString(pick("", "A title\n\n") + "Amount" + separator + "user\n")
	}
	for range random.IntN(30) {
		e := event{pick("", "ann", "zoë😀", "a\nb", `"q",;`, "bob"), random.Int64() - 1<<62}
		if random.IntN(60) == 0 {
			e.User = strings.Repeat("x", readBytes-random.IntN(400))
		}
		switch {
		case random.IntN(8) == 0 && len(events) > 0:
			text.WriteString("bad\n")
			bad++
			continue
		case csv:
			fmt.Fprintf(&text, "%d%s\"%s\"\n", e.Amount, separator, strings.ReplaceAll(e.User, `"`, `""`))
		default:
			fmt.Fprintf(&text, `{"user":%q,"amount":%d}`+"\n", e.User, e.Amount)
		}
		text.WriteString(pick("", "", "", "\n"))
		events = append(events, e)
	}
	content = strings.ReplaceAll(text.String(), "\n", pick("\n", "\r\n", "\r"))
	return pick(content, content, "\ufeff"+content, inUTF16(content, false), inUTF16(content, true)), events, bad
}

func TestResumingFromAnyBatchGivesExactlyTheRest(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		content, events, bad := randomFile(random)
		if seed%2 == 0 && !strings.Contains(content, "\x00") {
			content = strings.TrimRight(content, "\r\n")
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			source := Read[event](write(t, dir, "a", content))
			r, err := checkResumes(t, source, 1+random.IntN(6))
			must(t, err)
			equal(t, r.records, events...)
			equal(t, []int{len(r.rejected)}, bad)
		})
	}
}

// checkResumes reads a source, and holds a restore at each batch to the same outcome.
func checkResumes[T any](t *testing.T, source jobs.Source[T, Position], limit int) (*run[T], error) {
	whole, wholeErr := readAll(t, source, nil)
	r := mustStart(t, source, nil)
	r.limit = limit
	for id, _ := r.step(); id != ""; id, _ = r.step() {
		rest, err := readAll(t, source, maps.Clone(r.positions))
		rest.stop()
		equal(t, []string{fmt.Sprint(err)}, fmt.Sprint(wholeErr))
		equal(t, rest.records, whole.records[len(r.records):]...)
		equal(t, slices.Concat(r.rejected, rest.rejected), whole.rejected...)
		got, want := rest.positions[id], whole.positions[id]
		got.Stamp, want.Stamp = 0, 0
		equal(t, []Position{got}, want)
	}
	equal(t, r.records, whole.records...)
	return whole, wholeErr
}

func FuzzReaders(f *testing.F) {
	for _, seed := range []string{
		cleanJSON, cleanCSV, inUTF16(cleanCSV, false), "t\r\nuser;amount\r\"a\r\nb\";1\r\n\"x", "\ufeff{}\r\r\n{\"user\":\"\\ud83d\"",
	} {
		f.Add([]byte(seed))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		path := write(t, dir, "a", string(content))
		t.Run("once", func(t *testing.T) {
			fuzztest.Bound(t, content)
			_, _ = readAll(t, Read[event](path), nil)
			_, _ = readAll(t, Lines(path), nil)
		})
		write(t, dir, "a", string(content[:min(len(content), 300)])) // each line of it costs a restore
		if _, err := checkResumes(t, Read[event](path), 1); err != nil {
			refused(t, err, path)
		}
		if _, err := checkResumes(t, Lines(path), 2); err != nil {
			refused(t, err, path)
		}
	})
}
