package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/weir-io/weir/internal/job"
)

func TestALogIsRotatedAndForgottenUnderSeveralWorkers(t *testing.T) {
	f := newParallelUser(t).newFleet("node", "shared", 2)
	const live = "events/app.jsonl"
	var want []string
	log := func(name string) {
		for range 10 {
			user := fmt.Sprint("user-", len(want))
			f.appendTo(name, fmt.Sprintf(`{"user":%q,"amount":1}`+"\n", user))
			want = append(want, fmt.Sprintf(`{"user":%q,"count":1,"total":1}`, user))
		}
	}
	f.write(live, "")
	id := f.run(argv("run -d -p 3 --checkpoint-interval 50ms user-totals --input events --output out --follow")...)
	f.awaitOn(id, 2)
	rotate := func(day int) {
		log(live)
		rotated := fmt.Sprint(live, "-2024050", day)
		if day%2 == 0 {
			f.write(rotated, f.contentOf(live))
		} else {
			f.check(os.Rename(f.path(live), f.path(rotated)))
			log(rotated)
		}
		f.write(live, "")
		log(live)
		if day%3 == 0 {
			f.gzip(rotated)
		}
	}
	for day := range 6 {
		rotate(day)
		f.awaitCommitted("out", len(want))
	}
	if status := f.awaitState(id, job.Running); status.Restarts > 0 {
		t.Fatalf("rotation restarted the job: %+v", status)
	}
	rotate(6)
	f.killWorker(id)
	f.awaitCommitted("out", len(want))
	f.run("cancel", id)
	rotate(7)
	rotate(8)
	f.run("resume", id)
	f.awaitCommitted("out", len(want))

	entries, err := os.ReadDir(f.path("events"))
	f.check(err)
	for _, entry := range entries {
		f.check(os.Remove(f.path("events", entry.Name())))
	}
	eventually(t, "the files to be forgotten", func() bool {
		return f.operatorIn(f.inspect(f.run("savepoint", id)), "events").States[0].Entries == 0
	})
	f.write(live, "")
	log(live)
	f.awaitCommitted("out", len(want))
	f.run("stop", "--drain", id)
	f.mustHaveCommitted(want, "out")
}

// gzip replaces a file by a compressed one, as the command does.
func (u *user) gzip(name string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(u.contentOf(name)))
	u.check(errors.Join(err, w.Close()))
	u.write(name+".gz", packed.String())
	u.check(os.Remove(u.path(name)))
}
