package store

import "github.com/weir-io/weir/store/table"

// spiller writes a flush's changes to its table. A key group with too many changes to sort in memory, such as that of a
// hot key, arrives in parts. Each part is written to a temporary table, and those are merged at the end of the group.
type spiller struct {
	tree    *tree
	builder *builder
	group   int
	spills  []*run // the current group's temporary tables
}

// add writes some changes. They must arrive in the order of their groups.
func (s *spiller) add(c *changes) error {
	if c.group != s.group {
		if err := s.endGroup(); err != nil {
			return err
		}
		s.group = c.group
	}
	if !c.isPart && len(s.spills) == 0 {
		return c.addTo(s.builder)
	}
	spill, err := s.tree.build(s.tree.ctx, c.addTo)
	if spill != nil {
		s.spills = append(s.spills, spill)
	}
	return err
}

func (s *spiller) endGroup() error {
	if len(s.spills) == 0 {
		return nil
	}
	defer s.release()
	return newScan(s.spills, scanBytes).eachRow(s.group, true, func(row *table.Entry) error { return s.builder.add(s.group, row) })
}

func (s *spiller) release() {
	s.tree.releaseAll(s.spills)
	s.spills = nil
}
