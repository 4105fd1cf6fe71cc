package ends

import (
	"flag"
	"fmt"
	"reflect"
	"slices"

	"github.com/weir-io/weir/internal/format"
	"github.com/weir-io/weir/internal/timetext"
	"github.com/weir-io/weir/jobs"
)

// defineDialect defines the flags that fill d. Only a T with a time field has --time-format.
func defineDialect[T any](flags *flag.FlagSet, d *jobs.Dialect) {
	d.FromFlags = true
	flags.BoolVar(&d.SkipPreamble, "skip-preamble", false, "pass over the rows above a CSV header, even those that read as records")
	flags.Func("null", "take the CSV cells in this comma-separated `list` for missing values; '' takes all for text", func(list string) error {
		d.Null = format.SplitNulls(list)
		return nil
	})
	isTime := func(f reflect.StructField) bool { return f.Type == reflect.TypeFor[jobs.Time]() }
	if !slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[T]()), isTime) {
		return
	}
	flags.Func("time-format", "read times in this `format`: "+timetext.Choices, func(name string) error {
		d.Time = name
		_, err := timetext.ParseFormat(name)
		return err
	})
}

// parseStart reads the time at which to begin a topic or a stream.
func parseStart(text string) (jobs.Time, error) {
	t, err := timetext.Format{}.Parse([]byte(text))
	if err != nil {
		return 0, fmt.Errorf("%w; write a time in epoch milliseconds or RFC 3339", err)
	}
	return jobs.TimeOf(t), nil
}
