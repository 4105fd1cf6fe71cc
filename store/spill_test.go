package store

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFlushHoldsOnlyAPartOfAHotKeyAtATime(t *testing.T) {
	const budget, items, itemBytes = 64 << 20, 2000, 20 << 10
	s := newSubject(t, Config{Owned: allGroups, WordKeys: true, Budget: NewBudget(budget)})
	defer s.Close()
	r := &trial{T: t}
	hot := wordKey(numberIn(2))
	want := map[string]string{}
	put := func(key, name, value string) {
		s.open(key)
		s.named.InsertNamed(NameOrder([]byte(name)), []byte(name), value, 0)
		s.FinishKey()
		encoded, _ := s.named.codec.Append(nil, &value)
		want["2"+string(JoinKey(nil, []byte(key), []byte(name)))] = string(encoded)
	}
	for group := range testGroups {
		put(wordKey(numberIn(group)), "small", "value")
	}
	// The second flush deletes chunks that the first has written.
	for round := range 2 {
		for n := range items {
			name := fmt.Sprint(round, " ", n)
			put(hot, name, name+strings.Repeat("x", itemBytes))
		}
		snapshot := s.BeginSnapshot(false)
		for s.encoding != nil {
			if held := s.encoding.changeBytes; held > budget/4 {
				t.Fatalf("the flush holds %d bytes", held)
			}
			s.encodeSome()
		}
		s.FinishFlush()
		r.mustHold(r.files.save(t, snapshot), snapshot.States, want)
		s.open(hot)
		s.named.EachNamed(func(p Position, name []byte, _ *string) bool {
			delete(want, "2"+string(JoinKey(nil, []byte(hot), name)))
			s.named.Delete(p, 1)
			return true
		})
		s.FinishKey()
	}
}
