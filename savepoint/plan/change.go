package plan

import (
	"fmt"
	"slices"
)

// Fate is what a restore does with a state or a setting.
type Fate string

// A state has one of the first five.
const (
	Restored     Fate = "restored"
	Migrated     Fate = "migrated"
	Empty        Fate = "new"
	Dropped      Fate = "dropped"
	Incompatible Fate = "incompatible"
	Changed      Fate = "changed"
)

// Change is the fate of one state, of one split or topic of a source, or of one setting.
type Change struct {
	Operator string `json:"operator,omitempty"`
	State    string `json:"state,omitempty"`
	Split    string `json:"split,omitempty"`
	Topic    string `json:"topic,omitempty"`
	Setting  string `json:"setting,omitempty"`
	Fate     Fate   `json:"fate"`
	Entries  uint64 `json:"entries"`
	// From and To are a setting's values.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Details name each field that changes, or say why the state is incompatible and the way out.
	Details []string `json:"details,omitempty"`
}

func (c Change) String() string {
	what := c.subject()
	switch {
	case c.Fate == Changed:
		return fmt.Sprintf("%s: from %s to %s", what, c.From, c.To)
	case c.Fate == Empty && c.Topic != "":
		return what + ": new, and read from its start position"
	case c.Fate == Empty:
		return what + ": new and empty"
	case c.Split != "" || c.Topic != "":
		return fmt.Sprintf("%s: %s", what, c.Fate)
	}
	return fmt.Sprintf("%s: %s, %s", what, c.Fate, count(c.Entries, "entry", "entries"))
}

func (c Change) subject() string {
	switch {
	case c.Operator == "":
		return c.Setting
	case c.Setting != "":
		return fmt.Sprintf("%s of operator %q", c.Setting, c.Operator)
	case c.Split != "":
		return fmt.Sprintf("split %q of operator %q", c.Split, c.Operator)
	case c.Topic != "":
		return fmt.Sprintf("topic %q of operator %q", c.Topic, c.Operator)
	}
	return fmt.Sprintf("state %q of operator %q", c.State, c.Operator)
}

func count(n uint64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Lines returns the plan as text, to stand under a heading.
func (p *Plan) Lines() (lines []string) {
	var shown []string
	for _, c := range p.Changes {
		lines = append(lines, "  "+c.String())
		for _, detail := range c.Details {
			lines = append(lines, "    "+detail)
			shown = append(shown, c.refusal(detail))
		}
	}
	for _, warning := range p.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	for _, refusal := range p.Refusals {
		if !slices.Contains(shown, refusal) {
			lines = append(lines, "refused: "+refusal)
		}
	}
	return lines
}

func (c Change) refusal(why string) string {
	return fmt.Sprintf("%s (%s): %s", c.subject(), count(c.Entries, "entry", "entries"), why)
}

// refuseState lists a state as incompatible.
func (p *Plan) refuseState(c Change, format string, args ...any) {
	p.refuseStateFor(c, []string{fmt.Sprintf(format, args...)})
}

func (p *Plan) refuseStateFor(c Change, reasons []string) {
	c.Fate = Incompatible
	c.Details = reasons
	p.Changes = append(p.Changes, c)
	for _, why := range reasons {
		p.Refuse("%s", c.refusal(why))
	}
}

func (p *Plan) drop(c Change) {
	c.Fate = Dropped
	p.Changes = append(p.Changes, c)
	p.LosesData = p.LosesData || c.Entries > 0
}
