package fault

// These codes are those of a request that was not carried out. Scripts depend on their values.
const (
	Unauthorized Code = "unauthorized"
	Forbidden    Code = "forbidden"
	// Unavailable says that a server, or its cluster's leader, cannot be reached for now.
	Unavailable Code = "unavailable"
)
