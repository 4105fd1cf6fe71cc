package cli

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/cluster"
)

func (w Weir) nodesCommand() *cli.Command {
	return &cli.Command{
		Name: "nodes", Usage: "list a cluster's nodes and say whether it can lose one, or remove a dead one", ArgsUsage: "[remove ID]",
		Description: "weir nodes -m host1:8081",
		Flags:       []cli.Flag{addressFlag()},
		Action:      w.action(0, 2, (*invocation).nodes),
	}
}

func (in *invocation) nodes() error {
	removing := in.NArg() == 2 && in.Args().First() == "remove" && in.Args().Get(1) != ""
	if in.Args().Present() && !removing {
		return usage("usage: weir nodes [flags] %s", in.Command.ArgsUsage)
	}
	if in.address() == "" {
		return usage("say which cluster is meant, with -m ADDR or %s", addressVariable)
	}
	server, err := api.Dial(in.address(), in.home)
	if err != nil {
		return err
	}
	id := in.Args().Get(1)
	if removing {
		if err := server.RemoveNode(in.Context.Context, id); err != nil {
			return err
		}
		return acknowledge(in, api.Identified{ID: id}, "removed node "+id)
	}
	nodes, err := server.Nodes(in.Context.Context)
	if err != nil {
		return err
	}
	if in.Bool("json") {
		return printJSON(nodes)
	}
	if err := printTable(nodeRows(nodes.Nodes)); err != nil {
		return err
	}
	_, err = fmt.Printf("\n%s\n", printable(resilience(nodes)))
	return err
}

func nodeRows(nodes []cluster.Node) [][]string {
	rows := [][]string{{"ID", "ADDRESS", "STATE", "ROLE", "CPUS"}}
	for _, n := range nodes {
		state := "up"
		role := "worker"
		if !n.Alive {
			state = "down"
		} else if n.Leaving {
			state = "leaving"
		}
		if n.Leader {
			role = "leader"
		} else if n.Voter {
			role = "voter"
		}
		rows = append(rows, []string{n.ID, n.API, state, role, strconv.Itoa(n.CPUs)})
	}
	return rows
}

// resilience says whether the cluster can lose a node, and if not, what would change that.
func resilience(nodes api.Nodes) string {
	var down []string
	for _, n := range nodes.Nodes {
		if !n.Alive {
			down = append(down, n.ID)
		}
	}
	const cannot = "The cluster cannot lose a node: that takes three voting nodes that are up, and "
	switch {
	case nodes.CanLoseNode:
		return "The cluster can lose any one node."
	case len(nodes.Nodes) < 3:
		return cannot + "it has " + english.Plural(len(nodes.Nodes), "node", "") + "."
	case len(nodes.Nodes)-len(down) < 3:
		return cannot + english.WordSeries(down, "and") + " " + english.PluralWord(len(down), "is", "are") + " down."
	}
	return cannot + "fewer than three of its live nodes have a vote yet."
}
