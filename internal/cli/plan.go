package cli

import (
	"fmt"
	"strings"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/savepoint/plan"
)

// reportPlan ends a dry run, with an error if the restore would be refused.
func (in *invocation) reportPlan(p *plan.Plan, heading string) error {
	result := struct {
		*plan.Plan
		*api.Failure
	}{Plan: p}
	var refused error
	lines := append([]string{heading}, p.Lines()...)
	switch {
	case !p.OK:
		refused = fault.Refused.Wrap(fmt.Errorf("it would be refused:\n%w", p.Err()))
		result.Failure = new(api.FailureOf(refused))
	case p.LosesData:
		lines = append(lines, "it would be accepted, and gives up the data listed above")
	default:
		lines = append(lines, "it would be accepted: every stored state and field has a place in the job, though no key or value was read")
	}
	if err := report(in, result, printable(strings.Join(lines, "\n"))); err != nil || refused == nil {
		return err
	}
	complain(refused)
	return errReported
}
