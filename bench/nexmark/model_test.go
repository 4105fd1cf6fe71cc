package nexmark_test

import (
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/weir-io/weir/bench/nexmark"
)

// tables is the whole input, in the order of time.
type tables struct {
	people   []nexmark.Person
	auctions []nexmark.Auction
	bids     []nexmark.Bid
}

func tablesOf(events []nexmark.Event) (t tables) {
	for _, e := range events {
		switch {
		case e.Person != nil:
			t.people = append(t.people, *e.Person)
		case e.Auction != nil:
			t.auctions = append(t.auctions, *e.Auction)
		default:
			t.bids = append(t.bids, e.Bid)
		}
	}
	return t
}

// answer is rows of numbers. A string stands as its hash.
type answer [][]uint64

func (a *answer) add(columns ...uint64) { *a = append(*a, columns) }

var text = xxhash.Sum64String

// models answer the queries as docs/nexmark.md words them, and share no code or constant with them.
var models = map[int]func(tables) answer{
	1: func(t tables) (rows answer) {
		for _, b := range t.bids {
			rows.add(b.Auction, b.Bidder, 908*b.Price, uint64(b.Time), text(b.Extra))
		}
		return rows
	},
	2: func(t tables) (rows answer) {
		for _, b := range t.bids {
			if b.Auction%123 == 0 {
				rows.add(b.Auction, b.Price)
			}
		}
		return rows
	},
	3: func(t tables) (rows answer) {
		bySeller := groups(t.auctions, func(a nexmark.Auction) uint64 { return a.Seller })
		for _, p := range t.people {
			for _, a := range bySeller[p.ID] {
				if a.Category == 10 && slices.Contains([]string{"CA", "ID", "OR"}, p.State) {
					rows.add(text(p.Name), text(p.City), text(p.State), a.ID)
				}
			}
		}
		return rows
	},
	4: func(t tables) (rows answer) {
		byAuction := groups(t.bids, func(b nexmark.Bid) uint64 { return b.Auction })
		winners := map[[2]uint64][]uint64{}
		for _, a := range t.auctions {
			var prices []uint64
			for _, b := range byAuction[a.ID] {
				if b.Time >= a.Time && b.Time <= a.Expires {
					prices = append(prices, b.Price)
				}
			}
			for _, start := range slidingStarts(int64(a.Expires)) {
				group := [2]uint64{a.Category, start}
				if prices != nil {
					winners[group] = append(winners[group], slices.Max(prices))
				}
			}
		}
		for group, prices := range winners {
			var sum uint64
			for _, price := range prices {
				sum += price
			}
			rows.add(group[0], sum/uint64(len(prices)), group[1])
		}
		return rows
	},
	5: func(t tables) (rows answer) {
		windows := map[uint64]map[uint64]uint64{}
		for _, b := range t.bids {
			for _, start := range slidingStarts(int64(b.Time)) {
				if windows[start] == nil {
					windows[start] = map[uint64]uint64{}
				}
				windows[start][b.Auction]++
			}
		}
		for start, counts := range windows {
			most := slices.Max(slices.Collect(maps.Values(counts)))
			for auction, count := range counts {
				if count == most {
					rows.add(auction, count, start)
				}
			}
		}
		return rows
	},
	7: func(t tables) (rows answer) {
		for _, window := range groups(t.bids, func(b nexmark.Bid) uint64 { return uint64(b.Time / 10_000) }) {
			byPrice := groups(window, func(b nexmark.Bid) uint64 { return b.Price })
			for _, b := range byPrice[slices.Max(slices.Collect(maps.Keys(byPrice)))] {
				rows.add(b.Auction, b.Bidder, b.Price, uint64(b.Time), text(b.Extra))
			}
		}
		return rows
	},
	8: func(t tables) (rows answer) {
		bySeller := groups(t.auctions, func(a nexmark.Auction) uint64 { return a.Seller })
		for _, p := range t.people {
			if slices.ContainsFunc(bySeller[p.ID], func(a nexmark.Auction) bool { return a.Time/10_000 == p.Time/10_000 }) {
				rows.add(p.ID, text(p.Name), uint64(p.Time-p.Time%10_000))
			}
		}
		return rows
	},
	11: func(t tables) (rows answer) {
		for bidder, bids := range groups(t.bids, func(b nexmark.Bid) uint64 { return b.Bidder }) {
			first := 0
			for i, b := range bids {
				if i+1 == len(bids) || bids[i+1].Time-b.Time > 10_000 {
					rows.add(bidder, uint64(i+1-first), uint64(bids[first].Time), uint64(b.Time+10_000))
					first = i + 1
				}
			}
		}
		return rows
	},
}

func groups[T any](all []T, key func(T) uint64) map[uint64][]T {
	grouped := map[uint64][]T{}
	for _, v := range all {
		grouped[key(v)] = append(grouped[key(v)], v)
	}
	return grouped
}

// slidingStarts are those of the windows that hold a time. The first few are negative, and wrap as they do in a hash.
func slidingStarts(time int64) (starts []uint64) {
	for start := time - time%2000; start+10_000 > time; start -= 2000 {
		starts = append(starts, uint64(start))
	}
	return starts
}
