package plugin

import (
	"fmt"
	"go/token"
	"plugin"
	"reflect"

	"github.com/weir-io/weir/internal/fault"
)

// Load opens a plugin, which runs its init functions, and returns its entry
// function. A process can never unload a plugin, so only workers call Load.
func Load[J any](file, entry string) (func(J), error) {
	if !token.IsExported(entry) {
		return nil, fault.Permanent(fmt.Errorf("the entry %q is not exported; its name must begin with a capital letter, as Job does", entry))
	}
	p, err := plugin.Open(file)
	if err != nil {
		return nil, fault.Permanent(fmt.Errorf("%w\nRebuild the job with this weir: weir build DIR", err))
	}
	want := fmt.Sprintf("func %s(j %s)", entry, reflect.TypeFor[J]())
	symbol, err := p.Lookup(entry)
	if err != nil {
		return nil, fault.Permanent(fmt.Errorf(
			"the job has no entry %q; its package main must export `%s`, or name another entry with -c", entry, want))
	}
	switch f := symbol.(type) {
	case func(J):
		return f, nil
	case *func(J): // a variable
		if *f == nil {
			return nil, fault.Permanent(fmt.Errorf("the job's entry %q is nil; it must be `%s`", entry, want))
		}
		return *f, nil
	}
	found := reflect.TypeOf(symbol)
	if found.Kind() == reflect.Pointer {
		found = found.Elem()
	}
	return nil, fault.Permanent(fmt.Errorf("the job's entry %q has the type %s; it must be `%s`", entry, found, want))
}
