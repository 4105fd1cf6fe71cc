// Package statetext writes a snapshot as JSON Lines, makes a savepoint of such
// lines, and compares two snapshots. It is part of the engine and offered to no
// other program. It runs no job code, and docs/state.md describes the lines.
//
// Keyed entries are streamed. What a snapshot keeps in its metadata is held in
// memory, as it is by a job. An import checks all of its input before it writes.
package statetext
