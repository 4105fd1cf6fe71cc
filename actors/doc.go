// Package actors runs one attempt of a job. It is part of the engine and offered
// to no other program.
//
// In a worker, each subtask is an actor that drives a chain of operators; an
// Attempt holds them, and its exchange actor links them to other workers'. In the supervisor, a Coordinator is the actor that carries
// out what package barrier decides. The two ends speak only in wire messages.
//
// Mailboxes have no bound, so credits bound what is sent. No actor waits in
// Receive for another, and none is ever restarted alone: any failure fails the attempt.
package actors
