package bench

import "github.com/weir-io/weir/jobs"

var visitsByPage = jobs.MapOf[string, string, uint64]("pages")

// pageCounts emits how often the user has been on the page, for every visit.
func pageCounts(j *jobs.Job) {
	visits, checksum := visitEnds(j)
	jobs.Process(jobs.KeyBy(visits, userOf), "page-counts", countPage, visitsByPage).To("checksum", checksum)
}

func countPage(c *jobs.Context[string, result], v visit) error {
	n := visitsByPage.Get(c, v.Page) + 1
	visitsByPage.Put(c, v.Page, n)
	c.Emit(result{tail(v.User)*31 + tail(v.Page), n})
	return nil
}
