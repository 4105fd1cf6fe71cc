// Package manifest keeps the record that says which of a job's checkpoints are complete, and decides who may write it.
//
// A manifest has one owner at a time. Each version of it is a numbered file that is created only if it is not there.
// A new owner writes the next version, so the former owner's next write fails. A lock, or a lease where there is
// no lock, keeps a live job from being taken over at all.
//
//	LOCATION/_names/NAME.name/G    which job has the name
//	LOCATION/ID/_job/G             the manifest
//	LOCATION/ID/_lock or _lease    shows that the manifest's owner is alive
//	LOCATION/ID/_history/G         the job's documents
//	LOCATION/ID/_events/G
//	LOCATION/ID/_plugins/          its plugins
//
// G is a generation, and the highest one counts.
package manifest
