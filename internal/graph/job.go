package graph

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/weir-io/weir/internal/codec"
)

// Job is a graph that the job's code is still declaring. jobs.Job has the same fields, and its own methods.
type Job struct {
	// Flags holds the job's own flags. Define them, then call Parse.
	Flags *flag.FlagSet

	args  Arguments
	graph Graph
}

// UsageError is a fault in a job's arguments, or a request for its help.
type UsageError struct {
	Cause error
	// Flags lists the job's flags.
	Flags string
}

func (e *UsageError) Error() string { return e.Cause.Error() }
func (e *UsageError) Unwrap() error { return e.Cause }

// declarationError is the panic value that ends a declaration early. Declare recovers it.
type declarationError struct{ error }

// Declare runs a job's entry function and returns the graph that it declares.
func Declare(name string, args Arguments, entry func(*Job)) (g *Graph, err error) {
	j := &Job{Flags: flag.NewFlagSet(name, flag.ContinueOnError), args: args}
	j.Flags.SetOutput(io.Discard)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case declarationError:
			g = nil
			err = cause.error
		default:
			g = nil
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	entry(j)
	if !j.Flags.Parsed() {
		defined := false
		j.Flags.VisitAll(func(*flag.Flag) { defined = true })
		if defined {
			j.Refuse(errors.New("the job defines flags but never calls Parse"))
		}
		j.Parse(nil)
	}
	j.graph.HasIdleFlag = j.Flags.Lookup("idle") != nil
	return &j.graph, j.graph.check()
}

// Parse reads the job's arguments. The flags named in required must be among them.
func (j *Job) Parse(required []string) {
	var err error
	if j.graph.args, err = j.args.merge(j.Flags); err == nil {
		err = j.Flags.Parse(j.graph.args)
	}
	if err != nil {
		j.Misused(err)
	}
	given := map[string]bool{}
	j.Flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for _, name := range required {
		if !given[name] {
			j.Misused(fmt.Errorf("--%s is required", name))
		}
	}
}

// Misused ends the declaration because the job's arguments are wrong.
func (j *Job) Misused(cause error) {
	var flags strings.Builder
	j.Flags.SetOutput(&flags)
	j.Flags.PrintDefaults()
	j.Refuse(&UsageError{Cause: cause, Flags: strings.ReplaceAll("\n"+flags.String(), "\n  -", "\n  --")[1:]})
}

// Refuse ends the declaration with an error.
func (j *Job) Refuse(err error) { panic(declarationError{err}) }

// Add adds an operator.
func (j *Job) Add(n *Node) *Node {
	j.graph.Nodes = append(j.graph.Nodes, n)
	return n
}

// AddMigration adds a function from an old state type to a newer one.
func (j *Job) AddMigration(m codec.Migration) { j.graph.migrations = append(j.graph.migrations, m) }
