// Package savepoint reads and writes snapshots. It is part of the engine and offered to no other program.
//
// A snapshot is runs, which are tables of keyed state, and a _metadata file, which lists
// them and holds all other state. The metadata is written last: without it there
// is no snapshot. A savepoint has its runs in its own folder, and a _committed
// marker once its output is committed. A job's checkpoints share theirs.
//
//	LOCATION/ID/chk-N/_metadata
//	LOCATION/ID/runs/ATTEMPT-N-PART.run
//
// Package manifest says which of those checkpoints are complete, and package objstorage stores the files.
// Every byte of every file is under a checksum, and no finished file is ever changed.
package savepoint
