package store_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir-io/weir/store"
)

type reminder struct {
	time     int64
	owner    uint16
	key, sub string
}

// An agenda may give two equal reminders as one, so the model is a set.
func TestAnAgendaThatSpillsAgreesWithAModel(t *testing.T) {
	db := openBadger(t)
	for seed, budget := range []int64{1, 2 << 10, 16 << 10, 1 << 30} {
		t.Run(fmt.Sprint(budget), func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(uint64(seed), 2)), newSubject(t, db.NewBacking(), budget)
			agendas, pending := []*store.Agenda{store.NewAgenda(s.Store), store.NewAgenda(s.Store)}, []map[reminder]bool{{}, {}}
			selected := func(r store.Reminder) reminder {
				return reminder{r.Time, r.Owner, string(s.AppendKey(nil)), string(r.Sub)}
			}
			weeded, spilled := map[reminder]bool{}, false
			take := func(i int) bool {
				next, ok := agendas[i].Next()
				if !ok {
					if len(pending[i]) > 0 {
						t.Fatalf("the agenda is empty, and has lost %v", slices.Collect(maps.Keys(pending[i])))
					}
					return false
				}
				r, err := agendas[i].Take()
				if got := selected(r); err != nil || r.Time != next || !pending[i][got] || weeded[got] {
					t.Fatalf("took %+v, %v; want a pending one of time %d", got, err, next)
				}
				delete(pending[i], selected(r))
				for other := range pending[i] {
					if other.time < r.Time {
						t.Fatalf("took one of time %d before %+v", r.Time, other)
					}
				}
				return true
			}
			for step := range 1500 {
				i := random.IntN(2)
				switch n := random.IntN(100); {
				case n < 65:
					times := []int64{int64(step/10 - 50), random.Int64N(300) - 100, int64(random.Uint64()), math.MinInt64, math.MaxInt64}
					r := store.Reminder{Time: times[random.IntN(1+random.IntN(len(times)))], Owner: uint16(step), Sub: []byte(randomKey(random))}
					s.at(t, randomKey(random), func() {
						agendas[i].Add(r)
						pending[i][selected(r)] = true
					})
				case n < 99:
					take(i)
				default:
					agendas[i].Weed(func(r store.Reminder) bool {
						if err := s.Relieve(); err != nil {
							t.Fatal(err)
						}
						if r.Owner%3 == 0 {
							delete(pending[i], selected(r))
							weeded[selected(r)] = true
						}
						return r.Owner%3 != 0
					})
				}
				spilled = spilled || agendas[i].Len() < int64(len(pending[i]))
			}
			for more := true; more; {
				more = take(0) || take(1)
			}
			if want := budget < 1<<30; spilled != want || agendas[0].Len() != 0 {
				t.Errorf("spilled is %t, want %t; %d are left in memory", spilled, want, agendas[0].Len())
			}
		})
	}
}
