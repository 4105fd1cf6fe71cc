package bench

import (
	"slices"

	"github.com/weir-io/weir/jobs"
)

const amountsInProfile = 5

type userProfile struct {
	Visits, Total uint64
	LastPage      string
	Amounts       []uint64
}

var profiles = jobs.Value[string, userProfile]("profile")

// profile keeps a struct for each user, and emits a digest of it for every visit.
func profile(j *jobs.Job) {
	visits, checksum := visitEnds(j)
	jobs.Process(jobs.KeyBy(visits, userOf), "profiles", updateProfile, profiles).To("checksum", checksum)
}

func updateProfile(c *jobs.Context[string, result], v visit) error {
	p := profiles.Get(c)
	var digest uint64
	if p.Visits > 0 {
		digest = tail(p.LastPage)
	}
	p.Visits++
	p.Total += v.Amount
	p.LastPage = v.Page
	if len(p.Amounts) == amountsInProfile {
		p.Amounts = slices.Delete(p.Amounts, 0, 1)
	}
	p.Amounts = append(p.Amounts, v.Amount)
	profiles.Set(c, p)

	digest = (digest*31+p.Visits)*31 + p.Total
	for _, amount := range p.Amounts {
		digest = digest*31 + amount
	}
	c.Emit(result{tail(v.User), digest})
	return nil
}
