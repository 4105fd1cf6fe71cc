package actors

import (
	"testing"
	"testing/synctest"

	"github.com/asynkron/protoactor-go/actor"
)

func TestAClosedSystemDropsMessagesAndLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		system := NewSystem()
		heard := 0
		pid := system.spawn(actor.ReceiveFunc(func(c actor.Context) {
			if _, ok := c.Message().(tick); ok {
				heard++
			}
		}))
		system.send(pid, tick{})
		synctest.Wait()
		system.Close()
		synctest.Wait()
		system.send(pid, tick{})
		synctest.Wait()
		if heard != 1 {
			t.Errorf("the actor heard %d messages", heard)
		}
	})
}

func BenchmarkNewSystem(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		NewSystem().Close()
	}
}
