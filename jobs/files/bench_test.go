package files

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/weir-io/weir/jobs"
)

const benchRecords = 200_000

func benchFile(b *testing.B, name, header, line string) string {
	random := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	text.WriteString(header)
	for i := range benchRecords {
		fmt.Fprintf(&text, line, random.IntN(100_000), random.IntN(1000), 1_700_000_000_000+i)
	}
	return write(b, b.TempDir(), name, text.String())
}

func perRecord(b *testing.B, each func()) {
	for b.Loop() {
		each()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchRecords, "ns/record")
}

func BenchmarkRead(b *testing.B) {
	jsonl := benchFile(b, "a.jsonl", "", `{"user":"user-%d","amount":%d,"time":%d}`+"\n")
	for _, c := range [][2]string{{"jsonl", jsonl}, {"csv", benchFile(b, "a.csv", "user,amount,time\n", "user-%d,%d,%d\n")}} {
		b.Run(c[0], func(b *testing.B) {
			records := make([]event, 0, 1024)
			perRecord(b, func() {
				r := mustStart(b, Read[event](c[1]), nil)
				var err error
				for err == nil {
					err = r.reader.Read(b.Context(), &jobs.Batch[event, Position]{Limit: 1024, Records: records})
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			})
		})
	}
	b.Run("encoding-json", func(b *testing.B) {
		perRecord(b, func() {
			file, err := os.Open(jsonl)
			must(b, err)
			defer file.Close()
			var e event
			for lines := bufio.NewScanner(file); lines.Scan() && err == nil; {
				err = json.Unmarshal(lines.Bytes(), &e)
			}
			must(b, err)
		})
	})
}

// BenchmarkWrite leaves out the sync, which is once a checkpoint.
func BenchmarkWrite(b *testing.B) {
	type result struct {
		User  string `json:"user"`
		Count int64  `json:"count"`
		Total int64  `json:"total"`
	}
	results := make([]result, benchRecords)
	for i := range results {
		results[i] = result{fmt.Sprint("user-", i/2), int64(i % 500), int64(i)}
	}
	dir := b.TempDir()
	b.Run("jsonl", func(b *testing.B) {
		perRecord(b, func() {
			stager, err := (&folderSink[result]{location: dir}).Open(b.Context(), taskA)
			must(b, err)
			must(b, errors.Join(stager.Write(b.Context(), results), stager.Close()))
		})
	})
	b.Run("encoding-json", func(b *testing.B) {
		perRecord(b, func() {
			file, err := os.CreateTemp(dir, "")
			must(b, err)
			w := bufio.NewWriterSize(file, writeBytes)
			e := json.NewEncoder(w)
			for i := 0; i < len(results) && err == nil; i++ {
				err = e.Encode(&results[i])
			}
			must(b, errors.Join(err, w.Flush(), file.Close(), os.Remove(file.Name())))
		})
	})
}
