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
)

// numbered returns lines that differ, and are of one length.
func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "n%06d\n", i)
	}
	return text.String()
}

func contentOf(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// rotator writes a log and rotates it as logrotate does. It calls between after each step that another process could see.
type rotator struct {
	t       *testing.T
	random  *rand.Rand
	dir     string
	between func()

	copies, dated bool
	compression   string // an extension, or ""
	banner        string // that begins each file

	written int
	banners int
	rotated []string // the newest first
	days    int
}

const liveLog = "app.log"

func (w *rotator) path(name string) string { return filepath.Join(w.dir, name) }

func (w *rotator) log(name string) {
	lines := numbered(w.written, w.written+1+w.random.IntN(12))
	w.written += strings.Count(lines, "\n")
	if contentOf(w.t, w.path(name)) == "" && w.banner != "" {
		lines = w.banner + lines
		w.banners++
	}
	w.inPieces(name, lines)
}

func (w *rotator) inPieces(name, content string) {
	cut := w.random.IntN(len(content) + 1)
	grow(w.t, w.path(name), content[:cut])
	w.between()
	grow(w.t, w.path(name), content[cut:])
	w.between()
}

func (w *rotator) copy(name, content string) {
	write(w.t, w.dir, name, "")
	w.between()
	w.inPieces(name, content)
}

func (w *rotator) rotate() {
	w.days++
	name := fmt.Sprintf("app-2024-05-%02d.log", w.days)
	if !w.dated {
		name = liveLog + ".1"
		for i, old := range slices.Backward(w.rotated) {
			w.rotated[i] = fmt.Sprint(liveLog, ".", i+2, strings.TrimPrefix(old, plainName(old)))
			rename(w.t, w.dir, old, w.rotated[i])
			w.between()
		}
	}
	w.rotated = slices.Insert(w.rotated, 0, name)
	if w.copies {
		w.copy(name, contentOf(w.t, w.path(liveLog)))
		must(w.t, os.Truncate(w.path(liveLog), 0))
	} else {
		rename(w.t, w.dir, liveLog, name)
		w.between()
		if w.random.IntN(2) == 0 {
			w.log(name) // the writer has not opened its log again yet
		}
		write(w.t, w.dir, liveLog, "")
	}
	w.between()
}

func (w *rotator) compressOne() {
	i := slices.IndexFunc(w.rotated, func(name string) bool { return !isCompressed(name) })
	if i < 0 || w.compression == "" {
		return
	}
	name := w.rotated[i]
	w.rotated[i] += w.compression
	w.copy(w.rotated[i], compress(w.t, w.compression, contentOf(w.t, w.path(name))))
	must(w.t, os.Remove(w.path(name)))
	w.between()
}

// A job's attempts end at random, and go on from checkpoints of any age, at any parallelism. Its tracker
// and its readers run, or do not, between any two steps of a rotation.
func TestEachLineOfARotatedLogIsReadOnce(t *testing.T) {
	for seed := range uint64(rotationSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 3))
			pick := func(options ...string) string { return options[random.IntN(len(options))] }
			w := &rotator{
				t: t, random: random, dir: t.TempDir(), copies: random.IntN(2) == 0, dated: random.IntN(2) == 0,
				compression: pick("", ".gz", ".zst"), banner: pick("", "", "banner\n"),
			}
			write(t, w.dir, liveLog, "")
			source := Lines(pick(w.dir, w.path(liveLog)), Follow(true))
			r, err := startParallel(t, source, nil, 1+random.IntN(3))
			must(t, err)
			saved := maps.Clone(r.positions)
			covered := 0
			var committed []string
			restore := func() {
				committed = append(committed, r.records[:covered]...)
				covered = 0
				r.stop()
				r, err = startParallel(t, source, saved, 1+random.IntN(3))
				must(t, err)
			}
			busy := 1 + random.IntN(4)
			down := 0
			w.between = func() {
				for range random.IntN(busy + 1) {
					switch n := random.IntN(40); {
					case down > 0:
						down--
					case n < 14:
						must(t, r.discover())
					case n < 32:
						r.limit = 1 + random.IntN(10)
						_, err := r.stepOf(r.readers[random.IntN(len(r.readers))])
						must(t, err)
					case n < 37:
						saved = maps.Clone(r.positions)
						covered = len(r.records)
					case n < 38:
						down = random.IntN(60)
					default:
						if _, err := os.Stat(source.(*linesSource).location); err == nil {
							restore()
						}
					}
				}
			}
			for range 25 {
				[]func(){w.rotate, w.compressOne, func() { w.log(liveLog) }, func() { w.log(liveLog) }}[random.IntN(4)]()
				if random.IntN(8) == 0 {
					r.ahead += quietPeriod
				}
			}
			r.pass(15 * time.Second)
			want := slices.Concat(slices.Repeat([]string{"banner"}, w.banners), strings.Fields(numbered(0, w.written)))
			if got := slices.Sorted(slices.Values(slices.Concat(committed, r.records))); !slices.Equal(got, want) {
				t.Fatalf("read %d of %d lines of %+v\n%q", len(got), len(want), w, got)
			}
		})
	}
}

const rotationSeeds = 100

type linesSource = source[string]

func TestRotatedNamesLeadBackToTheirLog(t *testing.T) {
	for _, name := range []string{
		"app.log.1", "app.log.12.gz", "app.log-20240501", "app.log-20240501.zst", "app.log.2024-05-01_13", "app.log.old", "app.log~",
		"app.1.log", "app-2024-05-01.log", "app-2024-05-01T10-00-00.000.log.gz", "app_20240501.log", "app.log.gz", "old/app.log.1",
	} {
		if !isSibling(name, "app.log") {
			t.Errorf("%s is no rotation of app.log", name)
		}
	}
	for _, name := range []string{"app-eu.log", "app2.log", "app.csv", "apple.log", "old/app.log"} {
		if isSibling(name, "app.log") {
			t.Errorf("%s is a rotation of app.log", name)
		}
	}
}

func TestACopysTailIsReadOnlyOnceTheOriginalIsTruncated(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "app.log", "one\ntwo\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	write(t, dir, "app.log.1", "one\ntwo\nthree\n")
	r.pass(time.Minute)
	equal(t, r.records, "one", "two")
	must(t, os.Truncate(path, 0))
	r.pass(time.Minute)
	equal(t, r.records, "one", "two", "three")
}

func TestLinesWrittenBetweenTheCopyAndTheTruncationAreNotReadAgain(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		dir := t.TempDir()
		path := write(t, dir, "app.log", "one\ntwo\nthree\n")
		source := Lines(dir, Follow(true))
		r := mustRead(t, source, nil)
		write(t, dir, "app.log.1", "one\ntwo\n")
		write(t, path, "", "four\n")
		for range 2 {
			if restarts {
				r.restart(source)
			}
			r.pass(time.Minute)
		}
		equal(t, r.records, "one", "two", "three", "four")
	}
}

func TestAFileThatOnlyBeginsLikeAnotherIsNewData(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.csv", "user,amount\n")
	write(t, dir, "a-1.csv", "user,amount\nann,1\n")
	path := write(t, dir, "b.csv", "user,amount\nbob,2\n")
	write(t, dir, "b-1.csv", "user,amount\nbob,2\ncy,3\n")
	r := mustStart(t, Read[event](dir, Follow(true)), nil)
	r.pass(time.Minute)
	grow(t, path, "di,4\n")
	r.pass(time.Minute)
	slices.SortFunc(r.records, func(a, b event) int { return int(a.Amount - b.Amount) })
	equal(t, r.records, event{"ann", 1}, event{"bob", 2}, event{"bob", 2}, event{"cy", 3}, event{"di", 4})
}

func TestALogOfIdenticalLinesIsCountedThroughRotations(t *testing.T) {
	ten := strings.Repeat("same\n", 10)
	for _, copies := range []bool{false, true} {
		dir := t.TempDir()
		path := write(t, dir, "app.log", ten)
		source := Lines(dir, Follow(true))
		r := mustRead(t, source, nil)
		for i := range 3 {
			rotated := fmt.Sprint("app.log-", i)
			if copies {
				write(t, dir, rotated, ten)
				must(t, os.Truncate(path, 0))
				must(t, r.discover())
			} else {
				rename(t, dir, "app.log", rotated)
			}
			write(t, path, "", ten)
			r.pass(10 * time.Second)
			r.restart(source)
		}
		r.pass(10 * time.Second)
		equal(t, []int{len(r.records)}, 40)
	}
}

func TestANameThatIsUsedAgainHasNewData(t *testing.T) {
	for _, replace := range []func(string){
		func(path string) { must(t, os.Remove(path)) },
		func(path string) { must(t, os.Truncate(path, 0)) },
	} {
		for _, restarts := range []bool{false, true} {
			dir := t.TempDir()
			path := write(t, dir, "a", numbered(0, 10))
			source := Lines(dir, Follow(true))
			r := mustRead(t, source, nil)
			for _, next := range []string{numbered(10, 15), numbered(15, 40)} {
				replace(path)
				write(t, path, "", next)
				if restarts {
					r.restart(source)
				}
				r.pass(time.Second)
			}
			equal(t, r.records, strings.Fields(numbered(0, 40))...)
			r.pass(time.Minute)
			equal(t, []int{len(r.positions)}, 1)
		}
	}
}

func TestAnUploadIsReadOnceWhateverItIsRenamedTo(t *testing.T) {
	for _, options := range [][]ReadOption{{Follow(true)}, {Follow(true), Exclude("*.tmp")}, {Follow(true), Include("*.txt")}} {
		dir := t.TempDir()
		source := Lines(dir, options...)
		r, err := startParallel(t, source, nil, 3)
		must(t, err)
		for i := range 4 {
			path := write(t, dir, "upload.tmp", numbered(3*i, 3*i+2))
			r.pass(time.Second)
			grow(t, path, numbered(3*i+2, 3*i+3))
			rename(t, dir, "upload.tmp", fmt.Sprint(i, ".txt"))
			if i%2 == 0 {
				r.restart(source)
			}
			r.pass(time.Second)
		}
		equal(t, r.records, strings.Fields(numbered(0, 12))...)
	}
}

func TestAFileIsFinishedUnderANameThatIsExcluded(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "app.log", "one\n")
	write(t, dir, "app.log.2", "old\n")
	source := Lines(dir, Follow(true), Include("*.log"))
	r := mustRead(t, source, nil)
	write(t, dir, "app.log.1", "one\ntwo\n")
	write(t, dir, "app.log", "three\n")
	r.restart(source)
	r.pass(time.Minute)
	equal(t, r.records, "one", "two", "three")
}

func TestFollowingOneFileLeavesItsNeighboursAlone(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "app.log.1", numbered(100, 110))
	path := write(t, dir, "app.log", numbered(0, 5))
	source := Lines(path, Follow(true))
	r := mustRead(t, source, nil)
	write(t, dir, "app-2.log", numbered(200, 210))
	write(t, dir, "other.log", numbered(300, 310))
	r.pass(time.Second)
	r.stop()
	write(t, dir, "app.log.3.gz", compress(t, ".gz", numbered(100, 110)))
	grow(t, path, numbered(5, 10))
	rename(t, dir, "app.log", "app.log.2")
	must(t, os.Remove(path+".1"))
	write(t, dir, "app.log.1", numbered(10, 15))
	write(t, dir, "app.log", numbered(15, 20))
	r.restart(source)
	r.pass(time.Minute)
	equal(t, slices.Sorted(slices.Values(r.records)), strings.Fields(numbered(0, 20))...)
}

// Version 1 of the snapshot format has no names, heads or folders in its positions.
func TestPositionsOfVersion1FollowARotation(t *testing.T) {
	for _, text := range []func(string) string{strings.Clone, func(s string) string { return inUTF16(s, false) }} {
		for _, rotated := range []string{"app.log.1", "app.log.1.gz"} {
			dir := t.TempDir()
			read, all := text("one\n"), text("one\ntwo\n")
			st, err := statPath(write(t, dir, "app.log", read))
			must(t, err)
			p := Position{Offset: int64(len(read)), Line: 1, Checksum: prefix{}.plus([]byte(read)).checksum, Size: st.size, Identity: st.identity()}
			if isCompressed(rotated) {
				all = compress(t, rotated, all)
			}
			write(t, dir, rotated, all)
			write(t, dir, "app.log", text("three\nfour\n"))
			equal(t, mustRead(t, Lines(dir), positions{"app.log": p}).records, "two", "three", "four")
		}
	}
}

func TestAnotherLogWithTheSameStemIsNoRotation(t *testing.T) {
	for _, other := range []string{"app.error.log", "app-2.log", "app-8080.log", "app.log.pos"} {
		for _, restarts := range []bool{false, true} {
			dir := t.TempDir()
			source := Lines(write(t, dir, "app.log", numbered(0, 5)), Follow(true))
			write(t, dir, other, numbered(100, 105))
			r := mustRead(t, source, nil)
			rename(t, dir, "app.log", "app.log.1")
			rename(t, dir, other, other+".1")
			write(t, dir, "app.log", numbered(5, 10))
			write(t, dir, other, numbered(105, 110))
			if restarts {
				r.restart(source)
			}
			r.pass(time.Second)
			equal(t, r.records, strings.Fields(numbered(0, 10))...)
		}
	}
}

func TestRotationsThatWereNeverSeenAreReadUnderTheLogsNamingScheme(t *testing.T) {
	for _, scheme := range []string{"app.log.%d", "app.%d.log", "app-%d.log", "app-2024-05-0%d.log"} {
		dir := t.TempDir()
		source := Lines(write(t, dir, "app.log", numbered(0, 5)), Follow(true))
		r := mustRead(t, source, nil)
		rename(t, dir, "app.log", fmt.Sprintf(scheme, 1))
		write(t, dir, fmt.Sprintf(scheme, 2), numbered(5, 10))
		write(t, dir, "app.log", numbered(10, 15))
		r.restart(source)
		r.pass(time.Second)
		equal(t, slices.Sorted(slices.Values(r.records)), strings.Fields(numbered(0, 15))...)
	}
}

func TestARestoreWaitsForALogThatWasRotatedAndNotYetCreatedAgain(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "app.log", "one\n")
	source := Lines(path, Follow(true))
	r := mustRead(t, source, nil)
	grow(t, path, "two\n")
	rename(t, dir, "app.log", "app.log.1")

	_, err := start(t, Lines(filepath.Join(dir, "mistyped.log"), Follow(true)), r.positions)
	retried(t, err, "mistyped.log does not exist")

	r.restart(source)
	r.pass(time.Minute)
	write(t, dir, "app.log", "three\n")
	r.pass(time.Second)
	equal(t, r.records, "one", "two", "three")
}

func TestACompressedUploadIsReadOnce(t *testing.T) {
	for _, name := range []string{"a.txt.gz", "a.txt.zst"} {
		for _, restarts := range []bool{false, true} {
			dir := t.TempDir()
			source := Lines(dir, Follow(true))
			data := compress(t, filepath.Ext(name), numbered(0, 500))
			path := write(t, dir, name+".part", data[:len(data)/2])
			r := mustStart(t, source, nil)
			r.pass(10 * time.Second)
			grow(t, path, data[len(data)/2:])
			rename(t, dir, name+".part", name)
			if restarts {
				r.restart(source)
			}
			r.pass(time.Minute)
			equal(t, r.records, strings.Fields(numbered(0, 500))...)
		}
	}
}

func TestATextFileMayHaveGzInsideItsName(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.gz.log", "one\n")
	write(t, dir, "b.gz.csv", "two\n")
	equal(t, mustRead(t, Lines(dir), nil).records, "one", "two")
}

func TestALogWhoseWriterDoesNotAppendIsRefusedUntilItsHoleIsRemoved(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "app.log", "one\ntwo\n")
	source := Lines(dir, Follow(true))
	r := mustRead(t, source, nil)
	write(t, dir, "app.log.1", "one\ntwo\n")
	write(t, path, "", strings.Repeat("\x00", 8)+"three\n")
	refused(t, r.failure(), "begins with NUL bytes", ">>")
	write(t, path, "", "three\n")
	r.restart(source)
	r.pass(time.Minute)
	equal(t, r.records, "one", "two", "three")
}

func TestANameThatIsUsedAgainHasNewDataBelowTheSameTitle(t *testing.T) {
	const title = "Report\nShop one\nEuros\n\nBy day\nuser,amount\n"
	for _, rows := range []int{1, 9} {
		for _, restarts := range []bool{false, true} {
			dir := t.TempDir()
			path := write(t, dir, "a.csv", title+strings.Repeat("ann,1\n", rows))
			source := Read[event](dir, Follow(true))
			r := mustRead(t, source, nil)
			must(t, os.Remove(path))
			write(t, path, "", title+strings.Repeat("bob,2\n", rows))
			if restarts {
				r.restart(source)
			}
			r.pass(time.Second)
			equal(t, r.records, slices.Concat(slices.Repeat([]event{{"ann", 1}}, rows), slices.Repeat([]event{{"bob", 2}}, rows))...)
		}
	}
}

func TestAnEditBelowATitleIsRefused(t *testing.T) {
	const title = "Report\nShop one\nuser,amount\n"
	dir := t.TempDir()
	path := write(t, dir, "a.csv", title+"ann,1\nbob,2\n")
	source := Read[event](dir, Follow(true))
	r := mustRead(t, source, nil)
	must(t, os.Remove(path))
	write(t, path, "", title+"ann,7\nbob,2\n")
	_, err := start(t, source, r.positions)
	refused(t, err, "was changed or replaced")
}
