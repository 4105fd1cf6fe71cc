package store

// Backing is an ordered map of bytes below one store's tables. The store reads
// it on its own goroutine while another writes. Bytes that are passed either
// way are valid only during the call.
type Backing interface {
	// Get calls found with the key's value, if it has one.
	Get(key []byte, found func(value []byte) error) error
	// Write applies what fill puts. A nil value deletes its key.
	Write(fill func(put func(key, value []byte) error) error) error
	// View returns the map as it is now, which later writes do not change.
	View() View
}

// View is a Backing at one moment.
type View interface {
	Get(key []byte, found func(value []byte) error) error
	// Scan visits, in order, the keys that begin with prefix, from the first whose rest is at least from.
	Scan(prefix, from []byte, visit func(key, value []byte) error) error
	Close()
}

// The first byte of a key in a backing. A page's goes on with the numbers of its
// segment and itself; a reminder's with its agenda's number, its time and its item.
const (
	pagesPrefix = iota
	agendaPrefix
)
