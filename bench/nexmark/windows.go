package nexmark

import (
	"time"

	"github.com/weir-io/weir/jobs"
)

const period, slide, sessionGap = 10 * time.Second, 2 * time.Second, 10 * time.Second

func itself(id uint64) uint64 { return id }

var counting = jobs.Aggregator[uint64, uint64]{
	Add: func(n *uint64, _ uint64) error {
		*n++
		return nil
	},
	Merge: func(n *uint64, later uint64) error {
		*n += later
		return nil
	},
}

// leaders are the records that share the highest score so far.
type leaders[T any] struct {
	Score   uint64
	Records []T
}

// highest emits the records with the highest score in each key's window: all of them, if they tie.
func highest[K, T any](in jobs.KeyedStream[K, T], uid string, windows jobs.Windows, scoreOf func(T) uint64) jobs.Stream[T] {
	lead := jobs.Aggregator[T, leaders[T]]{Add: func(l *leaders[T], record T) error {
		switch score := scoreOf(record); {
		case score > l.Score:
			l.Score = score
			l.Records = append(l.Records[:0], record)
		case score == l.Score:
			l.Records = append(l.Records, record)
		}
		return nil
	}}
	return jobs.Aggregate(in, uid, windows, lead, func(c *jobs.Context[K, T], _ jobs.Window, l leaders[T]) error {
		for _, record := range l.Records {
			c.Emit(record)
		}
		return nil
	})
}

type auctionCount struct {
	Auction, Bids uint64
	Start         jobs.Time
}

func (c auctionCount) hash() uint64 { return hashOf(c.Auction, c.Bids, uint64(c.Start)) }

// hotItems is query 5: the auctions with the most bids in each sliding window.
func hotItems(events jobs.Stream[Event]) jobs.Stream[auctionCount] {
	byAuction := jobs.KeyBy(bids(events, func(b Bid) uint64 { return b.Auction }), itself)
	counts := jobs.Aggregate(byAuction, "counts", jobs.Sliding(period, slide), counting, func(c *jobs.Context[uint64, auctionCount], w jobs.Window, n uint64) error {
		c.Emit(auctionCount{c.Key(), n, w.Start})
		return nil
	})
	// A window's counts all have its last millisecond as their time, so they meet in one slide.
	byWindow := jobs.KeyBy(counts, func(c auctionCount) jobs.Time { return c.Start })
	return highest(byWindow, "hottest", jobs.Tumbling(slide), func(c auctionCount) uint64 { return c.Bids })
}

// highestBids is query 7: the highest bids of each window. Finding each auction's first lets all subtasks share the work.
func highestBids(events jobs.Stream[Event]) jobs.Stream[Bid] {
	priceOf := func(b Bid) uint64 { return b.Price }
	byAuction := jobs.KeyBy(bids(events, func(b Bid) Bid { return b }), func(b Bid) uint64 { return b.Auction })
	best := highest(byAuction, "highest-by-auction", jobs.Tumbling(period), priceOf)
	byWindow := jobs.KeyBy(best, func(b Bid) int64 { return int64(b.Time) / period.Milliseconds() })
	return highest(byWindow, "highest", jobs.Tumbling(period), priceOf)
}

type session struct {
	Bidder, Bids uint64
	Start, End   jobs.Time
}

func (s session) hash() uint64 { return hashOf(s.Bidder, s.Bids, uint64(s.Start), uint64(s.End)) }

// userSessions is query 11: the number of bids in each session of each bidder.
func userSessions(events jobs.Stream[Event]) jobs.Stream[session] {
	byBidder := jobs.KeyBy(bids(events, func(b Bid) uint64 { return b.Bidder }), itself)
	return jobs.Aggregate(byBidder, "sessions", jobs.Sessions(sessionGap), counting, func(c *jobs.Context[uint64, session], w jobs.Window, n uint64) error {
		c.Emit(session{c.Key(), n, w.Start, w.End})
		return nil
	})
}
