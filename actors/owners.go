package actors

// formerOwners is the least number of forgotten splits whose subtask is remembered.
const formerOwners = 4096

// owners says which subtask reads each split of a source.
//
// An id that is used again soon after it was forgotten goes to the same subtask. Two subtasks do
// not take their parts of a checkpoint at one moment, so it could otherwise be in both parts.
type owners struct {
	subtasks, turn int
	current        map[string]int
	recent, older  map[string]int // of forgotten splits
}

func newOwners(subtasks int) owners {
	return owners{subtasks: subtasks, current: map[string]int{}, recent: map[string]int{}}
}

func (o *owners) has(id string) bool {
	_, ok := o.current[id]
	return ok
}

// assign returns the subtask of a new split.
func (o *owners) assign(id string) int {
	owner, known := o.recent[id]
	if !known {
		owner, known = o.older[id]
	}
	if !known {
		owner = o.turn
		o.turn = (o.turn + 1) % o.subtasks
	}
	o.current[id] = owner
	return owner
}

func (o *owners) forget(id string) {
	if len(o.recent) == formerOwners {
		o.older = o.recent
		o.recent = map[string]int{}
	}
	o.recent[id] = o.current[id]
	delete(o.current, id)
}
