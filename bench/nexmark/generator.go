package nexmark

import (
	"math/bits"
	"math/rand/v2"
	"strings"

	"github.com/weir-io/weir/jobs"
)

const (
	// Events come in rounds: a person, then the auctions, then bids.
	eventsPerRound   = 50
	auctionsPerRound = 3

	eventsPerMillisecond = 10

	firstID       = 1000
	firstCategory = 10
	categories    = 5

	// openAuctions is how many of the newest auctions take bids, and about how many begin in the life of one.
	openAuctions   = 100
	longestAuction = 2 * openAuctions * eventsPerRound / auctionsPerRound / eventsPerMillisecond
	// lead is how many ids may be named before their person or auction comes.
	lead = 10
	// hotSpan is how many people, or auctions, come before another is the hot one.
	hotSpan = 100

	// The mean sizes of records, with 8 bytes to a number.
	personBytes, auctionBytes, bidBytes = 200, 500, 100
)

// ActivePeople is how many of the newest people usually sell and bid.
const ActivePeople = 1000

// Generate returns event n of a site where so many of the newest people are active.
func Generate(n, activePeople uint64) Event {
	round := n / eventsPerRound
	place := n % eventsPerRound
	d := draw{round: round, activePeople: activePeople, time: jobs.Time(n / eventsPerMillisecond)}
	d.random.Seed(n, n)
	switch {
	case place == 0:
		return Event{Person: d.person()}
	case place <= auctionsPerRound:
		return Event{Auction: d.auction(round*auctionsPerRound + place - 1)}
	}
	return Event{Bid: d.bid()}
}

// draw is the making of one event. The round is also the number of the newest person.
type draw struct {
	random              rand.PCG
	round, activePeople uint64
	time                jobs.Time
}

var (
	givenNames  = []string{"Ada", "Bruno", "Chiara", "Dmitri", "Esi", "Farid", "Greta", "Hiro", "Ines", "Jomo", "Kavya"}
	familyNames = []string{"Alder", "Birch", "Cedar", "Hawthorn", "Hazel", "Larch", "Maple", "Rowan", "Willow"}
	places      = []struct{ city, state string }{
		{"Tucson", "AZ"}, {"Flagstaff", "AZ"}, {"Sacramento", "CA"}, {"San Diego", "CA"}, {"Boise", "ID"}, {"Pocatello", "ID"},
		{"Eugene", "OR"}, {"Salem", "OR"}, {"Spokane", "WA"}, {"Tacoma", "WA"}, {"Casper", "WY"}, {"Laramie", "WY"},
	}
)

func (d *draw) person() *Person {
	place := oneOf(d, places)
	p := &Person{
		ID: firstID + d.round, Name: oneOf(d, givenNames) + " " + oneOf(d, familyNames), Email: d.cut(letters, 3, 12) + "@" + d.cut(letters, 3, 8) + ".example",
		CreditCard: d.cut(digits, 4, 4) + " " + d.cut(digits, 4, 4) + " " + d.cut(digits, 4, 4) + " " + d.cut(digits, 4, 4),
		City:       place.city, State: place.state, Time: d.time,
	}
	p.Extra = d.padding(personBytes - 2*8 - len(p.Name) - len(p.Email) - len(p.CreditCard) - len(p.City) - len(p.State))
	return p
}

func (d *draw) auction(number uint64) *Auction {
	a := &Auction{
		ID: firstID + number, Seller: d.someone(0), Category: firstCategory + d.below(categories),
		Item: d.text(3, 20), Description: d.text(3, 100), InitialBid: d.price(),
		Time: d.time, Expires: d.time + 1 + jobs.Time(d.below(longestAuction)),
	}
	a.Reserve = a.InitialBid + d.price()
	a.Extra = d.padding(auctionBytes - 7*8 - len(a.Item) - len(a.Description))
	return a
}

func (d *draw) bid() Bid {
	newest := (d.round+1)*auctionsPerRound - 1
	auction := newest / hotSpan * hotSpan
	if d.below(2) == 0 {
		auction = d.recent(newest, openAuctions)
	}
	return Bid{Auction: firstID + auction, Bidder: d.someone(1), Price: d.price(), Time: d.time, Extra: d.padding(bidBytes - 4*8)}
}

// someone is, three times in four, the person at a given place in the newest span.
func (d *draw) someone(hotPlace uint64) uint64 {
	if d.below(4) == 0 {
		return firstID + d.recent(d.round, d.activePeople)
	}
	return firstID + d.round/hotSpan*hotSpan + hotPlace
}

// recent returns one of so many numbers up to the newest, or one that leads it.
func (d *draw) recent(newest, count uint64) uint64 {
	return newest + lead - d.below(min(count, newest+1)+lead)
}

var decades = []uint64{1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// price is from a dollar up to a million. It takes no logarithm, whose last bit may differ between machines.
func (d *draw) price() uint64 {
	least := oneOf(d, decades)
	return least + d.below(9*least)
}

func (d *draw) below(n uint64) uint64 {
	scaled, _ := bits.Mul64(d.random.Uint64(), n)
	return scaled
}

func oneOf[T any](d *draw, choices []T) T { return choices[d.below(uint64(len(choices)))] }

// Strings are cut from these.
var letters, digits, words = noise("abcdefghijklmnopqrstuvwxyz"), noise("0123456789"), noise("abcdefghijklmnopqrstuvwxyz    ")

func noise(alphabet string) string {
	var d draw
	text := make([]byte, 1<<13)
	choices := []byte(alphabet)
	for i := range text {
		text[i] = oneOf(&d, choices)
	}
	return string(text)
}

func (d *draw) cut(from string, shortest, longest int) string {
	length := uint64(shortest) + d.below(uint64(longest-shortest+1))
	return from[d.below(uint64(len(from))-length):][:length]
}

// text has memory of its own, as it would if a source had decoded it.
func (d *draw) text(shortest, longest int) string {
	return strings.Clone(d.cut(words, shortest, longest))
}

func (d *draw) padding(mean int) string { return d.text(mean-mean/5, mean+mean/5) }
