package operator

import (
	"slices"
	"sort"
)

// With a time to live in event time, a map's length depends on the time of the record that asks.
// A small map is counted. For a large one, its entries' write times are kept in memory, sorted.
const smallMapEntries = 32

// countVisible returns how many entries of the current key's map have not expired for the code in hand.
func (m *Map[M, V]) countVisible() int {
	times := m.listedWriteTimes()
	if times == nil {
		m.walk(func(sub []byte, _ V) bool {
			times = append(times, m.expiry.writeTime(sub))
			return true
		})
		slices.Sort(times)
		if len(times) > smallMapEntries {
			m.outer = m.local.core.store.AppendKey(m.outer[:0])
			m.writeTimes[string(m.outer)] = times
		}
	}
	return len(times) - sort.Search(len(times), func(i int) bool { return !m.expiry.isOver(times[i]) })
}

// listedWriteTimes returns nil if those of the current key are not kept. Otherwise m.outer is that key.
func (m *Map[M, V]) listedWriteTimes() []int64 {
	if len(m.writeTimes) == 0 {
		return nil
	}
	m.outer = m.local.core.store.AppendKey(m.outer[:0])
	return m.writeTimes[string(m.outer)]
}

func (m *Map[M, V]) listWriteTime(sub []byte) {
	if times := m.listedWriteTimes(); times != nil {
		written := m.expiry.writeTime(sub)
		after := sort.Search(len(times), func(i int) bool { return times[i] > written })
		m.writeTimes[string(m.outer)] = slices.Insert(times, after, written)
	}
}

func (m *Map[M, V]) unlistWriteTime(sub []byte) {
	times := m.listedWriteTimes()
	if times == nil {
		return
	}
	switch i, _ := slices.BinarySearch(times, m.expiry.writeTime(sub)); {
	case len(times) <= smallMapEntries/2:
		delete(m.writeTimes, string(m.outer))
	case i == 0: // as when it expires, which then moves nothing
		m.writeTimes[string(m.outer)] = times[1:]
	default:
		m.writeTimes[string(m.outer)] = slices.Delete(times, i, i+1)
	}
}
