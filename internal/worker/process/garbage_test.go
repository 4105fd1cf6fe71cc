package process

import "testing"

func TestGarbageFollowsWhatIsScannedAndGivesWayToTheTarget(t *testing.T) {
	for name, c := range map[string]struct{ live, scanned, target, want int64 }{
		"a small heap":          {10, 5, 500, 24},
		"tables of numbers":     {400, 5, 500, 40},
		"pointers":              {200, 180, 5000, 540},
		"pointers, near target": {400, 300, 500, 100},
		"pointers, past target": {900, 800, 500, 200},
		"pointers, no target":   {900, 800, 0, 800},
	} {
		if got := garbageAllowed(c.live<<20, c.scanned<<20, c.target<<20) >> 20; got != c.want {
			t.Errorf("%s: %d MiB, want %d", name, got, c.want)
		}
	}
}
