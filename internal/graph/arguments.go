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
	// Inherited are the arguments of the job's previous version, each as --name=value. One applies unless Given has the
	// same flag.
	Inherited []string
}

// FlagOf returns the parts of an argument of the form --name=value.
func FlagOf(arg string) (name, value string) {
	name, value, _ = strings.Cut(strings.TrimPrefix(arg, "--"), "=")
	return name, value
}

// recorder replaces a flag's value, and records each time that it is set.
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

// merge returns the inherited and given arguments that apply, each as --name=value.
func (a Arguments) merge(defined *flag.FlagSet) ([]string, error) {
	var given, inherited []string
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
			inherited = append(inherited, arg)
		}
	}
	return append(inherited, given...), nil
}
