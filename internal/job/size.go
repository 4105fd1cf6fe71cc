package job

// StateSize is how much state a job has, and where. Checkpoint is the one that the entries are counted in, or 0.
type StateSize struct {
	KeyGroups  int            `json:"key_groups"`
	Checkpoint uint64         `json:"checkpoint"`
	Operators  []OperatorSize `json:"operators"`
}

// OperatorSize is one operator of a StateSize. It has no Groups unless it is keyed.
type OperatorSize struct {
	UID         string         `json:"uid"`
	Name        string         `json:"name"`
	Parallelism int            `json:"parallelism"`
	Bytes       uint64         `json:"bytes"`
	Entries     uint64         `json:"entries"`
	States      []StateEntries `json:"states"`
	Groups      []Group        `json:"groups"`
}

// StateEntries is one of an operator's states.
type StateEntries struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Entries uint64 `json:"entries"`
}

// Group is one key group of an operator. Records is an estimate, from samples, of those that have reached it in this attempt.
type Group struct {
	Subtask int    `json:"subtask"`
	Entries uint64 `json:"entries"`
	Records uint64 `json:"records"`
}
