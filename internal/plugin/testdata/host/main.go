// A small stand-in for weir's main package, so that tests can afford hosts built
// in several ways. They copy it to the root of a part of the project.
package main

import (
	"context"
	"embed"
	"fmt"
	"os"

	_ "github.com/lmittmann/tint"

	"github.com/weir-io/weir/internal/plugin"
	"github.com/weir-io/weir/keygroups"
)

//go:embed go.mod go.sum keygroups internal/fault
var source embed.FS

func main() {
	if err := run(plugin.NewHost(source, os.Getenv("CACHE")), os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(host *plugin.Host, command string, args []string) error {
	switch command {
	case "build":
		return host.Build(context.Background(), args[0], args[1], os.Stderr)
	case "cached":
		file, err := host.Cached(context.Background(), args[0], os.Stderr)
		fmt.Print(file)
		return err
	}
	if err := host.Check(args[0]); err != nil {
		return err
	}
	entry, err := plugin.Load[keygroups.Space](args[0], args[1])
	if err != nil {
		return err
	}
	entry(keygroups.NewSpace(128))
	return nil
}
