package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-io/weir/internal/cli"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/usertotals"
)

const actAsWeir = "WEIR_TEST_ACT_AS_WEIR"

func TestMain(m *testing.M) {
	if os.Getenv(actAsWeir) != "" {
		os.Exit(cli.Weir{Jobs: map[string]func(*jobs.Job){"user-totals": usertotals.Job}}.Main(os.Args))
	}
	os.Exit(m.Run())
}

func TestARunIsTimedAndItsOutputChecked(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv(actAsWeir, "1")
	r, err := config{executable: self, events: 200_000, keys: 2000, checkpointInterval: time.Second}.measure(t.Context())
	if err != nil || r.Checksum != 18178130586586033230 || r.EventsPerSecond <= 0 {
		t.Fatalf("got %+v, %v", r, err)
	}
}

func TestARunWithoutItsResultsDoesNotCount(t *testing.T) {
	_, err := config{executable: "true", events: 10, keys: 2}.measure(t.Context())
	if err == nil || !strings.Contains(err.Error(), "committed 0 results") {
		t.Fatalf("got %v", err)
	}
}

func TestOnlyCommitsOfRecordsBeforeTheLastResultCount(t *testing.T) {
	b := broker{open: map[string]bool{}}
	produce := &kmsg.ProduceRequest{TransactionID: new("a")}
	commit := &kmsg.EndTxnRequest{TransactionalID: "a", Commit: true}
	for _, request := range []kmsg.Request{commit, produce, commit, commit, produce, commit} {
		b.note(request)
	}
	if _, commits := b.readClock(); commits != 1 {
		t.Fatalf("%d commits count, want 1", commits)
	}
}
