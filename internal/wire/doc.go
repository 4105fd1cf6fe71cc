// Package wire holds weir's protobuf messages: weir_snapshot.proto for what is
// stored, weir_control.proto for what processes say to each other. It is part of the
// engine and offered to no other program.
//
// "make generate" rewrites the .pb.go files.
//
// A worker has one registry of .proto paths, which a job's own messages share. So the files here begin with weir_.
package wire
