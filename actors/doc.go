// Package actors runs one attempt of a job. It is part of the engine and offered to no other program.
//
// In a worker, each subtask is an actor that drives a chain of operators. An Attempt holds the worker's
// subtasks, and its exchange actor connects them to those of other workers. In the supervisor, a Coordinator
// is the actor that carries out what package barrier decides. The two ends exchange only wire messages.
//
// Mailboxes have no bound, so credits bound what is sent. No actor is ever restarted alone: any failure fails the attempt.
package actors
