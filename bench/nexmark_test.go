package bench_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/weir-io/weir/bench"
	"github.com/weir-io/weir/bench/nexmark"
)

// The tests of package nexmark prove that the file has the models' checksums.
func TestEachQueryGivesItsModelsChecksum(t *testing.T) {
	recorded, err := os.ReadFile("nexmark/testdata/checksums")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.NewReader(string(recorded))
	for i := range nexmark.Queries {
		var query int
		var events, checksum uint64
		if _, err := fmt.Fscanln(lines, &query, &events, &checksum); err != nil {
			t.Fatal(err)
		}
		backend := []string{"badger", "memory"}[i%2]
		parallelism := 1 + i%3
		r := printed[bench.Report](t, start(t, t.TempDir(), fmt.Sprintf(
			"bench nexmark --query %d --events %d --backend %s -p %d --checkpoint-interval 20ms", query, events, backend, parallelism)))
		cores := int64(min(parallelism, runtime.GOMAXPROCS(0)))
		if r.Checksum != checksum || r.Query != query || r.EventsPerSecond <= 0 || r.EventsPerSecondPerCore != r.EventsPerSecond/cores {
			t.Errorf("got %+v, want query %d with checksum %d", r, query, checksum)
		}
	}
}

func TestARunWithNoResultHasNoFigures(t *testing.T) {
	start(t, t.TempDir(), "bench nexmark --query 1 --events 4").expect(t, 1, "4 events gave no result")
}
