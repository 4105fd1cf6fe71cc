// Command weir is a stateful stream processor with savepoints that people can trust.
package main

import (
	"os"
	_ "time/tzdata" // times in state keep their zone on hosts that have no zone files

	"github.com/weir-io/weir/internal/cli"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/examples/usertotals"
	"github.com/weir-io/weir/jobs/examples/wordcount"
)

func main() {
	builtIn := map[string]func(*jobs.Job){
		"user-totals": usertotals.Job,
		"wordcount":   wordcount.Job,
	}
	os.Exit(cli.Weir{Source: source, Jobs: builtIn}.Main(os.Args))
}
