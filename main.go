// Command weir is a stateful stream processor with savepoints that people can trust.
package main

import (
	"embed"
	"maps"
	"os"
	_ "time/tzdata" // times in state keep their zone on hosts that have no zone files

	"github.com/weir-io/weir/bench"
	"github.com/weir-io/weir/internal/cli"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/usertotals"
	"github.com/weir-io/weir/jobs/examples/userwindows"
	"github.com/weir-io/weir/jobs/examples/wordcount"
)

// source is what a job's plugin is compiled against: every package that
// jobs/... imports. A test in internal/plugin keeps the list whole.
//
//go:embed go.mod go.sum jobs/*.go jobs/*/*.go jobs/*/*/*.go jobs/*/*/*/*.go keygroups/*.go store/*.go store/*.s store/table/*.go
//go:embed internal/codec/*.go internal/fault/*.go internal/format/*.go internal/graph/*.go internal/operator/*.go
//go:embed internal/hugepages/*.go internal/protobuf/*.go internal/timetext/*.go internal/wire/*.go savepoint/plan/*.go
var source embed.FS

func main() {
	builtIn := map[string]func(*jobs.Job){
		"user-totals":  usertotals.Job,
		"user-windows": userwindows.Job,
		"wordcount":    wordcount.Job,
	}
	maps.Copy(builtIn, bench.Jobs())
	os.Exit(cli.Weir{Source: source, Jobs: builtIn}.Main(os.Args))
}
