package barrier

import (
	"math/rand/v2"
	"testing"
)

// sent is an item that knows its place: the index in its channel, and the last
// barrier that its sender had passed.
type sent struct {
	index int
	epoch uint64
}

func TestGateCutsEveryChannelAtItsBarrier(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		channels := 1 + random.IntN(5)
		gate := NewGate[sent](channels)
		wires := make([][]Input[sent], channels)
		written, read := make([]int, channels), make([]int, channels)
		before := map[uint64][]int{} // items per channel ahead of each barrier
		var aligned uint64

		write := func(epoch uint64) {
			for channel := range wires {
				for range random.IntN(4) {
					wires[channel] = append(wires[channel], Input[sent]{Item: sent{written[channel], epoch}})
					written[channel]++
				}
			}
		}
		step := func() (progress bool) {
			if channel := random.IntN(channels); len(wires[channel]) > 0 {
				in := wires[channel][0]
				wires[channel] = wires[channel][1:]
				if in.Barrier.ID != 0 {
					gate.PushBarrier(channel, in.Barrier)
				} else {
					gate.Push(channel, in.Item)
				}
				if random.IntN(2) == 0 {
					return true
				}
			}
			in, ok := gate.Next()
			switch {
			case ok && in.Barrier.ID != 0:
				if in.Barrier.ID <= aligned {
					t.Fatalf("seed %d: barrier %d came after %d", seed, in.Barrier.ID, aligned)
				}
				aligned = in.Barrier.ID
				for channel, want := range before[aligned] {
					if read[channel] != want {
						t.Fatalf("seed %d: barrier %d came after %d items of channel %d, want %d", seed, aligned, read[channel], channel, want)
					}
				}
			case ok:
				if in.Item.index != read[in.Channel] {
					t.Fatalf("seed %d: channel %d gave item %d, want %d", seed, in.Channel, in.Item.index, read[in.Channel])
				}
				read[in.Channel]++
			}
			for _, wire := range wires {
				ok = ok || len(wire) > 0
			}
			return ok
		}

		const last = 8
		for id := uint64(1); id <= last; id++ {
			write(id - 1)
			doomed := id != last && random.IntN(2) == 0
			before[id] = append([]int(nil), written...)
			for channel := range wires {
				if !doomed || random.IntN(3) > 0 { // a sender may hear of the abort first
					wires[channel] = append(wires[channel], Input[sent]{Barrier: Barrier{ID: id}})
				}
			}
			write(id)
			if doomed {
				for range random.IntN(20) {
					step()
				}
				if random.IntN(2) == 0 { // otherwise only the next barrier tells
					gate.Abort(id)
				}
				continue
			}
			for aligned != id {
				if !step() {
					t.Fatalf("seed %d: barrier %d never aligned", seed, id)
				}
			}
		}
		for more := true; more; {
			more = step()
		}
		for channel := range wires {
			if read[channel] != written[channel] {
				t.Fatalf("seed %d: channel %d gave %d of %d items", seed, channel, read[channel], written[channel])
			}
		}
	}
}

func TestAbortReleasesHeldItems(t *testing.T) {
	gate := NewGate[string](2)
	gate.PushBarrier(0, Barrier{ID: 1})
	gate.Push(0, "after")
	if in, ok := gate.Next(); ok {
		t.Fatalf("%+v passed an unaligned barrier", in)
	}
	gate.Abort(1)
	gate.PushBarrier(1, Barrier{ID: 1})
	if in, _ := gate.Next(); in.Item != "after" {
		t.Fatalf("got %+v, want the held item", in)
	}
	if in, ok := gate.Next(); ok {
		t.Fatalf("%+v came from an aborted checkpoint", in)
	}
}
