package e2e

import (
	"strings"

	"github.com/weir-io/weir/internal/logs"
	"github.com/weir-io/weir/internal/node"
)

// logOf returns the text of the last page of a job's log.
func (u *user) logOf(job node.Status) string {
	page, err := logs.Read(job.Log, "")
	u.check(err)
	var text strings.Builder
	for _, e := range page.Entries {
		text.WriteString(e.Text() + "\n")
	}
	return text.String()
}
