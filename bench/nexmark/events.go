// Package nexmark is the Nexmark benchmark: the events of an auction site, and
// queries over them on the public jobs API. It is not an API for other programs.
//
// An event depends on nothing but its number, so a source may divide the numbers
// as it likes, and resume at any. A query's rows depend on nothing but the set of
// its events, however those interleave. docs/nexmark.md defines both.
package nexmark

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

// Event is a person, an auction or, if it is neither, a bid.
type Event struct {
	Person  *Person
	Auction *Auction
	Bid     Bid
}

// Person is someone who has just joined the site. Extra, here and below, pads a record to its usual size.
type Person struct {
	ID                                   uint64
	Name, Email, CreditCard, City, State string
	Time                                 jobs.Time
	Extra                                string
}

// Auction is an item on sale from Time to Expires, both included. Prices are in cents.
type Auction struct {
	ID, Seller, Category uint64
	Item, Description    string
	InitialBid, Reserve  uint64
	Time, Expires        jobs.Time
	Extra                string
}

// Bid is an offer. Its auction or its bidder may be yet to come, and its auction may be over.
type Bid struct {
	Auction, Bidder, Price uint64
	Time                   jobs.Time
	Extra                  string
}

func (e Event) isBid() bool { return e.Person == nil && e.Auction == nil }

func (e Event) time() jobs.Time {
	switch {
	case e.Person != nil:
		return e.Person.Time
	case e.Auction != nil:
		return e.Auction.Time
	}
	return e.Bid.Time
}

const watermarkDelay = 4 * time.Second

func timed(source jobs.Stream[Event]) jobs.Stream[Event] {
	return source.WithEventTime(Event.time, jobs.Watermarks{Delay: watermarkDelay})
}

// bids returns the columns that a query reads of each bid.
func bids[T any](events jobs.Stream[Event], columns func(Bid) T) jobs.Stream[T] {
	return jobs.FlatMap(events, func(out *jobs.Emitter[T], e Event) error {
		if e.isBid() {
			out.Emit(columns(e.Bid))
		}
		return nil
	}).Name("bids")
}

// selected returns the columns of those events that pick accepts.
func selected[T any](events jobs.Stream[Event], name string, pick func(Event) (T, bool)) jobs.Stream[T] {
	return jobs.FlatMap(events, func(out *jobs.Emitter[T], e Event) error {
		if columns, ok := pick(e); ok {
			out.Emit(columns)
		}
		return nil
	}).Name(name)
}
