package plan

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
)

// dropFields returns a saved state with a note of the fields that the user gives up, or why some may not be dropped.
// The note goes into the job's first checkpoint, so that a restart from there needs no consent.
func (p *planner) dropFields(uid string, saved *wire.State, evolution *codec.Evolution) (_ *wire.State, refusals []string) {
	if evolution == nil {
		return saved, nil
	}
	saved = proto.CloneOf(saved)
	for _, c := range evolution.Changes {
		if c.Declaration == "" {
			continue
		}
		field := c.Path + c.Part
		switch name := saved.Name + "/" + field; {
		case p.drops(uid+"/"+name) || p.DropFields:
			saved.DroppedFields = append(saved.DroppedFields, field)
		case saved.Count() > 0 && !slices.Contains(saved.DroppedFields, field):
			refusals = append(refusals, fmt.Sprintf("%s, and its data would be lost; keep it, or declare the removal by %s, or give it up with %s",
				c, c.Declaration, fault.DropFlag(uid, name)))
		}
	}
	return saved, refusals
}

// isInRefusedState reports whether a name of --drop is within a state whose fields could not be compared.
func (p *planner) isInRefusedState(name string) bool {
	return slices.ContainsFunc(p.incomparable, func(state string) bool { return strings.HasPrefix(name, state+"/") })
}
