package jobs

// Dialect states how to read an input's JSON or CSV where the text alone is ambiguous. With the zero value, anything
// that could be read in two ways is an error. See docs/records.md.
type Dialect struct {
	// Time is the format of every time field that has no `time` tag: "seconds",
	// "milliseconds", "microseconds", "nanoseconds", "spreadsheet-days",
	// "day-first", "month-first", or a layout of the time package.
	Time string
	// Null lists the CSV cells that stand for no value, in every field that has no
	// `null` tag. If it is empty and not nil, every cell of a text field is text.
	Null []string
	// SkipPreamble passes over the rows above a CSV header, even those that read as records.
	SkipPreamble bool
	// FromFlags says that the job sets these fields from the flags --time-format,
	// --null and --skip-preamble. Errors then suggest a flag, and not a change to the code.
	FromFlags bool
}
