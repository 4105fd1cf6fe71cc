package bench

import "github.com/weir-io/weir/jobs"

const recentVisitsKept = 10

type recentVisit struct {
	Page   string
	Amount uint64
}

var recentVisits = jobs.ListOf[string, recentVisit]("recent")

// recentList emits a digest of the user's last ten visits, for every visit.
func recentList(j *jobs.Job) {
	visits, checksum := visitEnds(j)
	jobs.Process(jobs.KeyBy(visits, userOf), "recent-list", rememberVisit, recentVisits).To("checksum", checksum)
}

func rememberVisit(c *jobs.Context[string, result], v visit) error {
	recentVisits.Append(c, recentVisit{v.Page, v.Amount})
	if recentVisits.Len(c) > recentVisitsKept {
		recentVisits.DropFirst(c, 1)
	}
	var digest uint64
	for recent := range recentVisits.All(c) {
		digest = digest*31 + recent.Amount
		if recent.Page == v.Page {
			digest++
		}
	}
	c.Emit(result{tail(v.User), digest})
	return nil
}
