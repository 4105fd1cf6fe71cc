package actors

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir-io/weir/internal/graph"
	"github.com/weir-io/weir/internal/operator"
	"github.com/weir-io/weir/internal/wire"
)

const (
	discoverPause = 200 * time.Millisecond
	// A listing may have been long only because it waited out a fault.
	longestDiscoverPause = 10 * time.Second
)

// dealer gives each split of one source to one of its subtasks, in turn. A split
// that no checkpoint has heard of is simply found again after a restore.
type dealer struct {
	source  *graph.Node
	feeders []*feeder
	initial [][]operator.Item // by subtask
	dealt   map[string]bool
	more    bool
	begun   bool // some start positions are in no checkpoint yet
}

func (d *dealer) list(ctx context.Context) (ids []string, err error) {
	err = operator.Guard(func() (err error) {
		ids, d.more, err = d.source.Spec.(operator.Splitter).Splits(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.source.Identity, err)
	}
	return ids, nil
}

// next returns the index of the feeder whose turn it is.
func (d *dealer) next(id string) int {
	turn := len(d.dealt) % len(d.initial)
	d.dealt[id] = true
	return turn
}

// dealInitial deals the splits that exist and those that were saved.
func (d *dealer) dealInitial(ctx context.Context, from operator.Saved, origins []*wire.Origin) error {
	ids, err := d.list(ctx)
	if err != nil {
		return err
	}
	splits := map[string]operator.Item{}
	for _, id := range ids {
		splits[id] = operator.Item{ID: id}
	}
	restored, _ := from.Items(d.source.UID, operator.SplitsState)
	for _, split := range restored {
		splits[split.ID] = split
	}
	var known []string
	for _, origin := range origins {
		if origin.Uid == d.source.UID {
			known = origin.Topics
		}
	}
	if err := d.begin(ctx, splits, known); err != nil {
		return fmt.Errorf("%s: %w", d.source.Identity, err)
	}
	for _, id := range slices.Sorted(maps.Keys(splits)) {
		turn := d.next(id)
		d.initial[turn] = append(d.initial[turn], splits[id])
	}
	return nil
}

// begin gives start positions to the splits of the topics that the job has not read before.
func (d *dealer) begin(ctx context.Context, splits map[string]operator.Item, known []string) error {
	var fresh []string
	for id, split := range splits {
		isOf := func(topic string) bool { return strings.HasPrefix(id, topic+"/") }
		if split.Value == nil && slices.ContainsFunc(d.source.States[0].Topics, isOf) && !slices.ContainsFunc(known, isOf) {
			fresh = append(fresh, id)
		}
	}
	if d.begun = len(fresh) > 0; !d.begun {
		return nil
	}
	slices.Sort(fresh)
	return operator.Guard(func() error {
		starts, err := d.source.Spec.(operator.Splitter).Begin(ctx, fresh)
		for _, id := range fresh {
			splits[id] = operator.Item{ID: id, Value: starts[id], Watermark: operator.StartOfTime}
		}
		return err
	})
}

// watch deals new splits for as long as they may appear.
func (d *dealer) watch(ctx context.Context) error {
	for took := time.Duration(0); d.more; {
		select {
		case <-time.After(min(max(discoverPause, 20*took), longestDiscoverPause)): // a long listing is repeated less often
		case <-ctx.Done():
			return nil
		}
		began := time.Now()
		ids, err := d.list(ctx)
		if err != nil {
			return err
		}
		took = time.Since(began)
		hands := make([][]string, len(d.feeders))
		for _, id := range ids {
			if !d.dealt[id] {
				turn := d.next(id)
				hands[turn] = append(hands[turn], id)
			}
		}
		d.deal(ctx, hands)
	}
	return nil
}

// deal has every subtask hold the watermark for its new splits before any reads them.
func (d *dealer) deal(ctx context.Context, hands [][]string) {
	heard, awaited := make(chan struct{}, len(hands)), 0
	for i, hand := range hands {
		if len(hand) > 0 {
			awaited++
			d.feeders[i].subtask.tell(announcement{hand, heard})
		}
	}
	for range awaited {
		select {
		case <-heard:
		case <-ctx.Done():
			return
		}
	}
	for i, hand := range hands {
		if len(hand) > 0 || !d.more {
			d.feeders[i].give(hand, d.more)
		}
	}
}
