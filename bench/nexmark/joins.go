package nexmark

import (
	"github.com/cespare/xxhash/v2"

	"github.com/weir-io/weir/jobs"
)

type resident struct {
	ID                uint64
	Name, City, State string
}

type listing struct{ Auction, Seller uint64 }

// listings returns some of the auctions, by seller.
func listings(events jobs.Stream[Event], keep func(*Auction) bool) jobs.KeyedStream[uint64, listing] {
	return jobs.KeyBy(selected(events, "auctions", func(e Event) (listing, bool) {
		if a := e.Auction; a != nil && keep(a) {
			return listing{a.ID, a.Seller}, true
		}
		return listing{}, false
	}), func(l listing) uint64 { return l.Seller })
}

type localItem struct {
	Name, City, State string
	Auction           uint64
}

func (i localItem) hash() uint64 {
	return hashOf(xxhash.Sum64String(i.Name), xxhash.Sum64String(i.City), xxhash.Sum64String(i.State), i.Auction)
}

var (
	residents = jobs.Value[uint64, resident]("resident")
	unmatched = jobs.ListOf[uint64, uint64]("unmatched-auctions")
)

// localItems is query 3: the auctions in one category by sellers in three states. It forgets no one.
func localItems(events jobs.Stream[Event]) jobs.Stream[localItem] {
	people := selected(events, "people", func(e Event) (resident, bool) {
		if p := e.Person; p != nil && (p.State == "OR" || p.State == "ID" || p.State == "CA") {
			return resident{p.ID, p.Name, p.City, p.State}, true
		}
		return resident{}, false
	})
	left, right := jobs.KeyBy(people, func(r resident) uint64 { return r.ID }), listings(events, func(a *Auction) bool { return a.Category == 10 })
	return jobs.CoProcess(left, right, "local-items", jobs.CoProcessor[uint64, resident, listing, localItem]{
		Left: func(c *jobs.Context[uint64, localItem], r resident) error {
			residents.Set(c, r)
			for auction := range unmatched.All(c) {
				c.Emit(localItem{r.Name, r.City, r.State, auction})
			}
			unmatched.Clear(c)
			return nil
		},
		Right: func(c *jobs.Context[uint64, localItem], l listing) error {
			if r, ok := residents.Lookup(c); ok {
				c.Emit(localItem{r.Name, r.City, r.State, l.Auction})
			} else {
				unmatched.Append(c, l.Auction)
			}
			return nil
		},
	}.Open, residents, unmatched)
}

// lot is an auction, and its best price so far, which is 0 without a bid.
type lot struct {
	Auction, Category, Price uint64
	Opens, Expires           jobs.Time
}

type offer struct {
	Auction, Price uint64
	Time           jobs.Time
}

func (l *lot) raise(o offer) (raised bool) {
	if raised = l.Opens <= o.Time && o.Time <= l.Expires && o.Price > l.Price; raised {
		l.Price = o.Price
	}
	return raised
}

var (
	openLot = jobs.Value[uint64, lot]("lot")
	hammer  = jobs.EventTimers[uint64]("hammer")
	// A bid may overtake its auction. Once the watermark has passed it, no auction that it counts for can come.
	// They go all at once, so one value and one timer serve, where a list would have an entry and an expiry for each.
	earlyOffers  = jobs.Value[uint64, []offer]("early-offers")
	forgetOffers = jobs.EventTimers[uint64]("forget-offers")
)

// soldLots emits each auction that had a bid, when it expires.
func soldLots(events jobs.Stream[Event]) jobs.Stream[lot] {
	lots := selected(events, "auctions", func(e Event) (lot, bool) {
		if a := e.Auction; a != nil {
			return lot{Auction: a.ID, Category: a.Category, Opens: a.Time, Expires: a.Expires}, true
		}
		return lot{}, false
	})
	offers := bids(events, func(b Bid) offer { return offer{b.Auction, b.Price, b.Time} })
	left, right := jobs.KeyBy(lots, func(l lot) uint64 { return l.Auction }), jobs.KeyBy(offers, func(o offer) uint64 { return o.Auction })
	return jobs.CoProcess(left, right, "winning-bids", jobs.CoProcessor[uint64, lot, offer, lot]{
		Left: func(c *jobs.Context[uint64, lot], l lot) error {
			for _, o := range earlyOffers.Get(c) {
				l.raise(o)
			}
			earlyOffers.Clear(c)
			openLot.Set(c, l)
			hammer.Set(c, l.Expires)
			return nil
		},
		Right: func(c *jobs.Context[uint64, lot], o offer) error {
			if l, open := openLot.Lookup(c); !open {
				keepEarlyOffer(c, o)
			} else if l.raise(o) {
				openLot.Set(c, l)
			}
			return nil
		},
		OnTimer: func(c *jobs.Context[uint64, lot], timer jobs.Timer) error {
			if timer.Name == "forget-offers" {
				forgetEarlyOffers(c)
				return nil
			}
			if l := openLot.Get(c); l.Price > 0 {
				c.Emit(l)
			}
			openLot.Clear(c)
			return nil
		},
	}.Open, openLot, hammer, earlyOffers, forgetOffers)
}

func keepEarlyOffer(c *jobs.Context[uint64, lot], o offer) {
	offers := earlyOffers.Get(c)
	if len(offers) == 0 {
		forgetOffers.Set(c, o.Time)
	}
	earlyOffers.Set(c, append(offers, o))
}

// forgetEarlyOffers waits until the watermark has reached the latest.
func forgetEarlyOffers(c *jobs.Context[uint64, lot]) {
	latest := c.Watermark()
	for _, o := range earlyOffers.Get(c) {
		latest = max(latest, o.Time)
	}
	if latest > c.Watermark() {
		forgetOffers.Set(c, latest)
	} else {
		earlyOffers.Clear(c)
	}
}

type categoryPrice struct {
	Category, Average uint64
	Start             jobs.Time
}

func (p categoryPrice) hash() uint64 { return hashOf(p.Category, p.Average, uint64(p.Start)) }

// categoryPrices is query 4: the mean winning bid of the auctions that expire in each window, by category.
func categoryPrices(events jobs.Stream[Event]) jobs.Stream[categoryPrice] {
	type takings struct{ Sum, Lots uint64 }
	add := jobs.Aggregator[lot, takings]{Add: func(t *takings, l lot) error {
		t.Sum += l.Price
		t.Lots++
		return nil
	}}
	byCategory := jobs.KeyBy(soldLots(events), func(l lot) uint64 { return l.Category })
	return jobs.Aggregate(byCategory, "averages", jobs.Sliding(period, slide), add, func(c *jobs.Context[uint64, categoryPrice], w jobs.Window, t takings) error {
		c.Emit(categoryPrice{c.Key(), t.Sum / t.Lots, w.Start})
		return nil
	})
}

type newcomer struct {
	ID   uint64
	Name string
}

type newSeller struct {
	ID    uint64
	Name  string
	Start jobs.Time
}

func (s newSeller) hash() uint64 { return hashOf(s.ID, xxhash.Sum64String(s.Name), uint64(s.Start)) }

// newSellers is query 8: the people who began an auction in the window in which they joined.
func newSellers(events jobs.Stream[Event]) jobs.Stream[newSeller] {
	people := selected(events, "people", func(e Event) (newcomer, bool) {
		if p := e.Person; p != nil {
			return newcomer{p.ID, p.Name}, true
		}
		return newcomer{}, false
	})
	left, right := jobs.KeyBy(people, func(n newcomer) uint64 { return n.ID }), listings(events, func(*Auction) bool { return true })
	return jobs.CoGroup(left, right, "new-sellers", jobs.Tumbling(period), func(c *jobs.Context[uint64, newSeller], w jobs.Window, joined []newcomer, listed []listing) error {
		if len(joined) > 0 && len(listed) > 0 {
			c.Emit(newSeller{c.Key(), joined[0].Name, w.Start})
		}
		return nil
	})
}
