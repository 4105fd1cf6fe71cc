package operator

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/weir-io/weir/internal/fault"
)

// origin is the source record that a record stems from, in one word, so that a
// failure anywhere in the job can name the record to skip.
//
//	| the split's number in Origins, from 1 (20 bits) | the record's number in the split (44 bits) |
type origin uint64

const noOrigin origin = 0

const numberBits = 44

// at returns the origin of a record of the split that o stands for.
func (o origin) at(number int64) origin {
	if o == noOrigin || uint64(number)>>numberBits != 0 {
		return noOrigin
	}
	return o | origin(number)
}

// Origins numbers the splits of an attempt's sources. With a nil one, records have no origin.
type Origins struct {
	mu      sync.Mutex
	last    origin // that was given out
	splits  map[origin]splitName
	origins map[splitName]origin
}

type splitName struct{ uid, id string }

// mostSplits is how many can have a number at one time.
const mostSplits = 1<<(64-numberBits) - 1

// Number numbers a split. Workers that number and forget in one order agree on what an origin means.
func (all *Origins) Number(uid, split string) { all.add(uid, split) }

func (all *Origins) add(uid, split string) origin {
	if all == nil {
		return noOrigin
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	name := splitName{uid, split}
	if all.origins == nil {
		all.splits = map[origin]splitName{}
		all.origins = map[splitName]origin{}
	}
	// The numbers go round, so that a free one is used again as late as possible.
	for all.origins[name] == noOrigin && len(all.splits) < mostSplits {
		all.last += 1 << numberBits
		if _, taken := all.splits[all.last]; !taken && all.last != noOrigin {
			all.splits[all.last] = name
			all.origins[name] = all.last
		}
	}
	return all.origins[name]
}

// Forget frees a split's number.
func (all *Origins) Forget(uid, split string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	name := splitName{uid, split}
	delete(all.splits, all.origins[name])
	delete(all.origins, name)
}

// find returns the split and the position that an origin stands for, if they are known.
func (all *Origins) find(o origin) (split splitName, position string, known bool) {
	if o == noOrigin {
		return splitName{}, "", false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	number := o & (1<<numberBits - 1)
	split, known = all.splits[o-number]
	return split, strconv.FormatUint(uint64(number), 10), known
}

// name returns the record that an origin stands for, or "" if that is not known.
func (all *Origins) name(o origin) string {
	split, position, known := all.find(o)
	if !known {
		return ""
	}
	return recordName(split.uid, split.id, position)
}

// blame adds to an error how to pass over the record that led to it.
func (all *Origins) blame(o origin, err error) error {
	split, position, known := all.find(o)
	if !known {
		return err
	}
	return fmt.Errorf("%w\nIf %s is at fault, %s passes over it.", //nolint:staticcheck,revive // a line of its own, for people
		err, recordName(split.uid, split.id, position), skipFlag(split.uid, split.id, position))
}

func recordName(uid, split, position string) string {
	return fmt.Sprintf("record %s of split %q of %q", position, split, uid)
}

// skipFlag quotes its argument for a shell, since a split's id is users' text.
func skipFlag(uid, split, position string) string {
	return "--skip " + fault.ShellQuoted(uid+":"+split+":"+position)
}

// skipsOf returns the positions in one split that --skip names. UIDs and ids may hold colons, so nothing is parsed.
func skipsOf(flags []string, uid, split string) map[string]bool {
	var positions map[string]bool
	for _, flag := range flags {
		if position, ok := strings.CutPrefix(flag, uid+":"+split+":"); ok && position != "" {
			if positions == nil {
				positions = map[string]bool{}
			}
			positions[position] = true
		}
	}
	return positions
}
