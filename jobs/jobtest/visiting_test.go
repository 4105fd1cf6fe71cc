package jobtest_test

import (
	"slices"
	"testing"

	"github.com/weir-io/weir/jobs"
)

func TestAVisitSurvivesItsCollectionBecomingLargeAndSmall(t *testing.T) {
	const first, added = 200, 600
	trials(t, 8, func(r trial) {
		list := jobs.ListOf[string, int]("list")
		table := jobs.MapOf[string, int, int]("map")
		s := new(script)
		s.Job = r.start(s.with(list, table))
		var want, ofList, ofMap []int
		s.at("a", 0, func(c *say) {
			for n := range first {
				want = append(want, n)
				list.Append(c, n)
				table.Put(c, n, n)
			}
		})
		r.disturb(s.Job)
		s.at("a", 0, func(c *say) {
			for n := range list.All(c) {
				ofList = append(ofList, n)
				list.DropFirst(c, 1)
				for i := 0; i < added && n == 10; i++ {
					list.Append(c, -1)
				}
			}
			for n := range table.All(c) {
				if n >= first {
					continue
				}
				ofMap = append(ofMap, n)
				table.Delete(c, n)
				for i := range added {
					switch len(ofMap) {
					case 10:
						table.Put(c, first+i, 0)
					case 150:
						table.Delete(c, first+i)
					}
				}
			}
			equal(r, "the lengths", [2]int{list.Len(c), table.Len(c)}, [2]int{added, 0})
		})
		inOrder(r, ofList, want...)
		inOrder(r, slices.Sorted(slices.Values(ofMap)), want...)
	})
}
