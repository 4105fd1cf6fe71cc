package cluster

import (
	"testing"
	"time"
)

func TestAfterAStallEveryNodeGetsAWholeLease(t *testing.T) {
	v := new(uptime)
	now := time.Now()
	for _, stall := range []time.Duration{0, leaseTTL * 3 / 4, time.Hour} {
		now = now.Add(stall)
		over := now
		for !v.coversLease(now) {
			now = now.Add(expiryInterval)
		}
		if waited := now.Sub(over); waited != leaseTTL+expiryInterval {
			t.Errorf("leases may end %s after a stall of %s", waited, stall)
		}
	}
}
