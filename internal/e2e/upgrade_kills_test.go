package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/job"
)

// upgradeSteps are what the client prints as an upgrade goes on. A kill follows each at once, or a seeded moment later.
var upgradeSteps = []string{"", "the plan for version", "starts from", "is on probation", "is now at version"}

func TestAKillAtEachStepOfAnUpgradeLeavesOneJobWithExactOutput(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"supervisor", "client"} {
		t.Run(victim, func(t *testing.T) {
			u := newParallelUser(t)
			random := rand.New(rand.NewPCG(*chaosSeed, 0))
			rounds := max(*chaosKills/len(upgradeSteps), 3) * len(upgradeSteps)
			f := u.newFeed(rounds+1, 3, 200, 300)
			code := [2]string{"test:edited", "test:next"}
			consent := map[string]string{"test:edited": dropLargest}
			service := func() *background {
				return u.begin(argv("run --name totals --resume --checkpoint-interval 20ms ? --follow", code[0])...)
			}
			supervisor := service()
			passed := 0
			id := u.newestJob().ID
			for round := range rounds {
				before := u.await(id, "the job to settle", func(s job.Status) bool { return s.State == job.Running && !s.Probation })
				f.more()
				client := u.begin(argv("upgrade --probation 10ms "+consent[code[1]]+" -p ? totals ?", fmt.Sprint(1+round%3), code[1])...)
				client.awaitSaying(upgradeSteps[round%len(upgradeSteps)])
				if round >= len(upgradeSteps) {
					time.Sleep(time.Duration(random.Int64N(int64(40 * time.Millisecond))))
				}
				_ = syscall.Kill(map[string]*background{"supervisor": supervisor, "client": client}[victim].cmd.Process.Pid, syscall.SIGKILL)
				succeeded := client.wait().status == 0
				if victim == "supervisor" {
					supervisor.wait()
					u.try("cancel", id) // a client that found no supervisor has started one
				} else { // a change is refused until the upgrade is over
					eventually(t, "the upgrade to be over", func() bool { return u.try("savepoint", id).status == 0 })
				}
				if current := u.currentVersion(id); current.Number != before.Version {
					code[0], code[1], passed = code[1], code[0], passed+1
				} else if succeeded {
					t.Fatalf("the upgrade succeeded, and the job is still at %+v", current)
				}
				if victim == "supervisor" {
					supervisor = service()
					supervisor.awaitSaying("is running at")
				}
			}
			u.awaitCommitted("out", len(f.want))
			u.run("stop", id)
			u.mustHaveCommitted(f.want, "out")
			u.mustHaveNothingStaged()
			t.Log(passed, "of", rounds, "upgrades passed")
			if len(u.jobs()) != 1 || passed == 0 || passed == rounds {
				t.Fatalf("there are %d jobs", len(u.jobs()))
			}
		})
	}
}

// awaitSaying returns as soon as it can, so that what follows falls in the step that was announced.
func (b *background) awaitSaying(text string) {
	b.u.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(b.stderr.String(), text); time.Sleep(200 * time.Microsecond) {
		select {
		case <-b.ended:
			deadline = time.Time{}
		default:
		}
		if time.Now().After(deadline) && !strings.Contains(b.stderr.String(), text) {
			b.u.t.Fatalf("%q has not said %q:\n%s", b.cmd.Args, text, &b.stderr)
		}
	}
}

func (u *user) currentVersion(id string) (current job.Version) {
	u.t.Helper()
	found := 0
	for _, v := range decode[job.History](u, u.run("history", "--json", id)).Versions {
		if v.Standing == "current" {
			current = v
			found = found + 1
		}
	}
	if found != 1 {
		u.t.Fatalf("%d versions are current:\n%s", found, u.run("history", id))
	}
	return current
}
