package files

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

// compress makes one member, or frame, of the kind that the name asks for.
func compress(t testing.TB, name, text string) string {
	var out bytes.Buffer
	if strings.HasSuffix(name, ".zst") {
		w, err := zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<16))
		must(t, err)
		_, err = w.Write([]byte(text))
		must(t, errors.Join(err, w.Close()))
		return out.String()
	}
	w, err := gzip.NewWriterLevel(&out, gzip.HuffmanOnly)
	must(t, err)
	_, err = w.Write([]byte(text))
	must(t, errors.Join(err, w.Close()))
	return out.String()
}

var compressions = []string{".gz", ".zst"}

func TestCompressedFilesAreReadAndRestoredFromTheMiddle(t *testing.T) {
	for _, ext := range compressions {
		for name, text := range map[string]string{
			"a.jsonl": strings.TrimSpace(cleanJSON), "a.csv": cleanCSV, "utf16.csv": inUTF16(strings.ReplaceAll(cleanCSV, "\n", "\r\n"), false),
		} {
			members := compress(t, ext, text[:21]) + compress(t, ext, text[21:])
			r, err := checkResumes(t, Read[event](write(t, t.TempDir(), name+ext, members)), 1)
			must(t, err)
			equal(t, r.records, cleanEvents...)
		}
		r, err := checkResumes(t, Lines(write(t, t.TempDir(), "long"+ext, compress(t, ext, numbered(0, 50_000)))), 9000)
		must(t, err)
		equal(t, r.records, strings.Fields(numbered(0, 50_000))...)
	}
}

func TestFilesThatAreAlikeAreEachReadUnlessOneRotatesTheOther(t *testing.T) {
	for _, follow := range []bool{false, true} {
		dir := t.TempDir()
		for _, name := range []string{"2024-05-01-12.jsonl", "events-1.jsonl", "events-2.jsonl", "a/app.log", "b/app.log"} {
			write(t, dir, name, "x\ny\n")
		}
		for _, name := range []string{"2024-05-01-10.jsonl.gz", "2024-05-01-11.jsonl.zst", "2024-05-01-13.jsonl.gz"} {
			write(t, dir, name, compress(t, name, "x\ny\n"))
		}
		equal(t, []int{len(mustRead(t, Lines(dir, Follow(follow)), nil).records)}, 16)
	}
}

func TestATruncatedOrCorruptFileIsAnError(t *testing.T) {
	for _, ext := range compressions {
		dir := t.TempDir()
		whole := compress(t, ext, numbered(0, 20))
		for size := 1; size < len(whole); size++ {
			r, err := readAll(t, Lines(write(t, dir, "a"+ext, whole[:size])), nil)
			refused(t, err, "a"+ext, "stops before its end")
			equal(t, r.records, strings.Fields(numbered(0, len(r.records)))...)
			r.stop()
		}
		for _, content := range []string{whole[:len(whole)-5] + "wrong", "plain text, and no more\n"} {
			path := write(t, dir, "a"+ext, content)
			_, err := readAll(t, Lines(path), nil)
			refused(t, err, "cannot be decompressed")
			refused(t, mustStart(t, Lines(path, Follow(true)), nil).failure(), "cannot be decompressed")
		}
	}
}

func TestACompressedFileThatIsStillBeingWrittenIsWaitedFor(t *testing.T) {
	for _, ext := range compressions {
		dir := t.TempDir()
		path := write(t, dir, "a"+ext, "")
		source := Lines(dir, Follow(true))
		r := mustStart(t, source, nil)
		whole := []byte(compress(t, ext, numbered(0, 200)) + compress(t, ext, numbered(200, 300)))
		for i, piece := range slices.Collect(slices.Chunk(whole, 23)) {
			grow(t, path, string(piece))
			r.pass(time.Duration(i%3*3) * time.Second)
			if i%5 == 0 {
				r.restart(source)
			}
		}
		r.pass(time.Minute)
		equal(t, r.records, strings.Fields(numbered(0, 300))...)

		grow(t, path, compress(t, ext, "more\n")[:9])
		r.pass(time.Minute)
		r.ahead += incompleteTimeout
		retried(t, r.failure(), "stops before its end")
		must(t, os.Remove(path))
	}
}

func TestAFollowerHasOneDecompressorAndLetsPlainFilesTakeTurns(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.gz", compress(t, ".gz", "a\na\n"))
	write(t, dir, "b.gz", compress(t, ".gz", "b\nb\n"))
	write(t, dir, "c", "c\nc\n")
	r := mustStart(t, Lines(dir, Follow(true)), nil)
	r.limit = 1
	must(t, r.drain())
	equal(t, r.records, "a", "c", "a", "c", "b", "b")
}
