package graph

import (
	"flag"
	"fmt"
	"slices"
	"strings"
)

// Arguments are a job's command line.
type Arguments struct {
	Given []string
	// Inherited are those of the job's last version, each as --name=value. One counts unless a flag of its name is given.
	Inherited []string
}

// FlagOf returns the parts of an argument of the form --name=value.
func FlagOf(arg string) (name, value string) {
	name, value, _ = strings.Cut(strings.TrimPrefix(arg, "--"), "=")
	return name, value
}

// recorder stands in for a flag, and notes how it was set.
type recorder struct {
	*flag.Flag
	args *[]string
}

func (r recorder) String() string { return "" }

func (r recorder) Set(value string) error {
	*r.args = append(*r.args, "--"+r.Name+"="+value)
	return nil
}

func (r recorder) IsBoolFlag() bool {
	b, ok := r.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

// merge returns the arguments that count, each as --name=value.
func (a Arguments) merge(defined *flag.FlagSet) ([]string, error) {
	var given, carried []string
	flags := flag.NewFlagSet(defined.Name(), flag.ContinueOnError)
	flags.SetOutput(defined.Output())
	defined.VisitAll(func(f *flag.Flag) { flags.Var(recorder{f, &given}, f.Name, "") })
	if err := flags.Parse(a.Given); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	for _, arg := range a.Inherited {
		switch name, _ := FlagOf(arg); {
		case defined.Lookup(name) == nil:
			return nil, fmt.Errorf("the job was running with --%s, which the new code does not define; give all of its flags anew with --reset-args", name)
		case !slices.ContainsFunc(given, func(other string) bool { return strings.HasPrefix(other, "--"+name+"=") }):
			carried = append(carried, arg)
		}
	}
	return append(carried, given...), nil
}
