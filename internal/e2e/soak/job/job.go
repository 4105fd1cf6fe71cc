//go:build soak

// The soak builds each version of this job as a plugin, by editing it.
//
// Its state is bounded, though most of its keys never return, and what it
// says does not depend on how its files interleave.
package main

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
)

// Event is a payment. All those of one user, and all those of one visit, are in one file.
type Event struct {
	ID, User, Visit, Amount int64
	Time                    jobs.Time
}

// Account has ballast, so that the accounts do not fit the state's memory.
type Account struct {
	Count, Sum int64
	_          struct{} `weir:"removed=Spare"`
	Ballast    []byte
	Checksum   uint32
}

type context = jobs.Context[int64, string]

var (
	accounts  = jobs.Value[int64, Account]("accounts")
	amounts   = jobs.ListOf[int64, int64]("amounts", jobs.EventTimeTTL(10*time.Second))
	seen      = jobs.MapOf[int64, int64, bool]("seen", jobs.TTL(10*time.Second))
	unsettled = jobs.Value[int64, int64]("unsettled")
	due       = jobs.EventTimers[int64]("due")
)

func say(c *context, format string, args ...any) error {
	c.Emit(fmt.Sprintf(format, args...))
	return nil
}

func total(c *context, e Event) error {
	a := accounts.Get(c)
	if crc32.ChecksumIEEE(a.Ballast) != a.Checksum {
		return jobs.Permanent(fmt.Errorf("the account of user %d is damaged", e.User))
	}
	a.Count++
	a.Sum += e.Amount
	a.Ballast = make([]byte, 1024)
	_, _ = rand.NewChaCha8([32]byte{byte(e.ID), byte(e.ID >> 8), byte(e.ID >> 16)}).Read(a.Ballast)
	a.Checksum = crc32.ChecksumIEEE(a.Ballast)
	accounts.Set(c, a)
	return say(c, "at %d user %d has paid %d in %d", e.Time, e.User, a.Sum, a.Count)
}

// step leaves it to their times to live to remove what it keeps.
func step(c *context, e Event) error {
	amounts.Append(c, e.Amount)
	seen.Put(c, e.ID, true)
	return say(c, "payment %d is step %d", e.ID, amounts.Len(c))
}

var settle = jobs.Processor[int64, Event, string]{
	Process: func(c *context, e Event) error {
		unsettled.Set(c, e.Amount)
		due.Set(c, e.Time.Add(5*time.Second))
		return nil
	},
	OnTimer: func(c *context, _ jobs.Timer) error {
		defer unsettled.Clear(c)
		return say(c, "payment %d of %d is settled", c.Key(), unsettled.Get(c))
	},
}

var sum = jobs.Aggregator[Event, int64]{
	Add:   func(sum *int64, e Event) error { *sum += e.Amount; return nil },
	Merge: func(sum *int64, other int64) error { *sum += other; return nil },
}

// Job is the plugin's entry.
func Job(j *jobs.Job) {
	follow := j.Flags.Bool("follow", true, "wait for more events")
	lose := j.Flags.Int64("lose", -1, "drop the event with this `id`")
	broken := j.Flags.Bool("broken", false, "panic at the first event")
	j.Parse()
	events := jobs.From(j, "events", files.Read[Event]("events", files.Follow(*follow))).
		WithEventTime(func(e Event) jobs.Time { return e.Time }, jobs.Watermarks{})
	events = jobs.Filter(events, func(e Event) bool {
		if *broken {
			panic("this version is broken")
		}
		return e.ID != *lose
	})
	visits, shops := jobs.KeyBy(events, func(e Event) int64 { return e.Visit }), jobs.KeyBy(events, func(e Event) int64 { return e.User % 97 })
	jobs.Process(jobs.KeyBy(events, func(e Event) int64 { return e.User }), "totals", total, accounts).Union(
		jobs.Process(visits, "steps", step, amounts, seen),
		jobs.ProcessWith(jobs.KeyBy(events, func(e Event) int64 { return e.ID }), "settlements", settle.Open, unsettled, due),
		jobs.Aggregate(visits, "visits", jobs.Sessions(2*time.Second), sum, func(c *context, w jobs.Window, sum int64) error {
			return say(c, "visit %d from %d brought %d", c.Key(), w.Start, sum)
		}),
		jobs.Aggregate(shops, "shops", jobs.Tumbling(5*time.Second), sum, func(c *context, w jobs.Window, sum int64) error {
			return say(c, "shop %d from %d took %d", c.Key(), w.Start, sum)
		}),
	).To("output", files.Write[string]("out"))
}

func main() {}
