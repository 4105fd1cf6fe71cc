// Package jobs is what a weir job imports: streams, keyed state, and the
// interfaces of sources and sinks.
//
// A job is a function that takes a *Job and describes a graph on it. It does no
// I/O and is called anew in every worker, so it must describe the same graph
// each time. Sources, sinks and stateful operators take a UID, the name that
// their state is saved under. Keep it and the state names for the life of the
// job; all else may change between a savepoint and its restore.
//
// Everything that this package and its subpackages export is kept working in
// later releases.
package jobs
