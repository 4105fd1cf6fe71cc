package savepoint

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
)

// placeSplits returns what is kept of a state, which for a source's splits may be less than all.
func (p *Plan) placeSplits(uid string, saved, now *wire.State) *wire.State {
	if saved.Kind != wire.State_SPLITS {
		return saved
	}
	kept := proto.CloneOf(saved)
	p.placeTopics(uid, kept, now.Topics)
	kept.Items = slices.DeleteFunc(kept.Items, func(split *wire.Item) bool {
		if p.consent.ResetWatermarks {
			split.Watermark = nil
		}
		dropped := p.drops(uid + "/" + split.Id)
		if dropped {
			p.Changes = append(p.Changes, Change{UID: uid, State: kept.Name, Split: split.Id, Fate: Dropped, Entries: 1})
		}
		return dropped
	})
	return kept
}

func (p *Plan) placeTopics(uid string, kept *wire.State, now []string) {
	kept.Topics = slices.DeleteFunc(kept.Topics, func(topic string) bool {
		name, gone := uid+"/"+topic, !slices.Contains(now, topic)
		if dropped := p.drops(name) || gone && p.consent.DropUnclaimed; !dropped {
			if gone {
				p.refuse("the positions of operator %q in topic %q have no place in the job, which no longer reads that topic; "+
					"read it again, or give them up with --drop %q", uid, topic, name)
			}
			return false
		}
		before := len(kept.Items)
		kept.Items = slices.DeleteFunc(kept.Items, func(split *wire.Item) bool { return strings.HasPrefix(split.Id, topic+"/") })
		p.Changes = append(p.Changes, Change{UID: uid, State: kept.Name, Topic: topic, Fate: Dropped, Entries: uint64(before - len(kept.Items))})
		return true
	})
	for _, topic := range now {
		if slices.Contains(kept.Topics, topic) {
			continue
		}
		p.Changes = append(p.Changes, Change{UID: uid, State: kept.Name, Topic: topic, Fate: New})
		if !p.consent.ResetWatermarks && slices.ContainsFunc(p.from.Operators, hasTimedSplit) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("the records of topic %q that are older than the saved watermarks will be late", topic))
		}
	}
}

func hasTimedSplit(o *wire.Operator) bool {
	return slices.ContainsFunc(o.States, func(s *wire.State) bool {
		return slices.ContainsFunc(s.Items, func(split *wire.Item) bool { return split.Watermark != nil })
	})
}
