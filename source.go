package main

import "embed"

// source is what a job's plugin is compiled against: every package that
// jobs/... imports. A test in internal/plugin keeps the list whole.
//
//go:embed go.mod go.sum jobs/*.go jobs/*/*.go keygroups/*.go store/*.go
//go:embed internal/codec/*.go internal/fault/*.go internal/format/*.go internal/graph/*.go internal/operator/*.go
var source embed.FS
