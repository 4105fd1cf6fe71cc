// Package wire holds weir's protobuf messages: snapshot.proto for what is
// stored, control.proto for what processes say to each other. It is part of the
// engine and offered to no other program.
//
// "make generate" rewrites the .pb.go files.
package wire
