// Package ends is the input and output of the built-in jobs, and the flags that choose them.
package ends

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/files"
	"github.com/weir-io/weir/jobs/kafka"
	"github.com/weir-io/weir/jobs/kinesis"
)

// Ends is where a job reads and writes.
type Ends struct {
	job           *jobs.Job
	input, output string
	follow, skip  bool
	rate          int
	dialect       jobs.Dialect
	patterns      []files.ReadOption
	kafka         kafkaFlags
	kinesis       kinesisFlags
}

// Parse adds the flags to those that the job has defined, and parses them all. It is for a job that reads Lines.
func Parse(j *jobs.Job, required ...string) *Ends {
	e := &Ends{job: j}
	e.parse(required)
	return e
}

// ParseFor is Parse for a job that reads Records of type T, which is a struct. It also has the flags of a dialect.
func ParseFor[T any](j *jobs.Job, required ...string) *Ends {
	e := &Ends{job: j}
	defineDialect[T](j.Flags, &e.dialect)
	e.parse(required)
	return e
}

func (e *Ends) parse(required []string) {
	j := e.job
	j.Flags.StringVar(&e.input, "input", "", "read this `file or folder`, kafka://HOST:PORT/TOPIC or kinesis://STREAM")
	j.Flags.StringVar(&e.output, "output", "-", "write to this `folder`, to kafka://HOST:PORT/TOPIC, or with - to stdout")
	j.Flags.BoolVar(&e.follow, "follow", false, "keep reading as the input grows")
	j.Flags.BoolVar(&e.skip, "skip-malformed", false, "skip and count malformed records, instead of failing")
	j.Flags.IntVar(&e.rate, "rate", 0, "read at most `N` records a second")
	e.definePatterns("include", "read only the files that match this `pattern`, such as '*.jsonl'; may be repeated", files.Include)
	e.definePatterns("exclude", "pass over the files and folders that match this `pattern`; may be repeated", files.Exclude)
	e.kafka.define(j.Flags)
	e.kinesis.define(j.Flags)
	j.Parse(append(required, "input")...)
}

func (e *Ends) definePatterns(name, usage string, option func(...string) files.ReadOption) {
	e.job.Flags.Func(name, usage, func(pattern string) error {
		e.patterns = append(e.patterns, option(pattern))
		return nil
	})
}

// fileOptions are those of the first input.
func (e *Ends) fileOptions(more ...files.ReadOption) []files.ReadOption {
	return slices.Concat(e.patterns, more, []files.ReadOption{files.Follow(e.follow)})
}

// Records reads the input as JSON Lines or CSV.
func Records[T any](e *Ends, uid string) jobs.Stream[T] {
	if isKafka(e.input) {
		return jobs.From(e.job, uid, kafkaSource(e, e.input, e.kafka.start, kafka.FromJSONIn[T](e.dialect)), e.options()...)
	}
	if isKinesis(e.input) {
		return jobs.From(e.job, uid, kinesisSource(e, e.input, e.kinesis.start, kinesis.FromJSONIn[T](e.dialect)), e.options()...)
	}
	return jobs.From(e.job, uid, files.Read[T](e.input, e.fileOptions(files.In(e.dialect))...), e.options()...)
}

// RecordsAt reads a further input. It is followed like the first, but not slowed, and nothing in it is skipped.
func RecordsAt[T any](e *Ends, uid, path string) jobs.Stream[T] {
	if isKafka(path) {
		return jobs.From(e.job, uid, kafkaSource(e, path, kafka.Earliest(), kafka.FromJSONIn[T](e.dialect)))
	}
	if isKinesis(path) {
		return jobs.From(e.job, uid, kinesisSource(e, path, kinesis.Earliest(), kinesis.FromJSONIn[T](e.dialect)))
	}
	return jobs.From(e.job, uid, files.Read[T](path, files.Follow(e.follow), files.In(e.dialect)))
}

// Lines reads the input as text.
func Lines(e *Ends, uid string) jobs.Stream[string] {
	if isKafka(e.input) {
		return jobs.From(e.job, uid, kafkaSource(e, e.input, e.kafka.start, kafkaText), e.options()...)
	}
	if isKinesis(e.input) {
		return jobs.From(e.job, uid, kinesisSource(e, e.input, e.kinesis.start, kinesisText), e.options()...)
	}
	return jobs.From(e.job, uid, files.Lines(e.input, e.fileOptions()...), e.options()...)
}

func textOf(data []byte) (string, error) {
	if !utf8.Valid(data) {
		return "", errors.New("the text is not valid UTF-8")
	}
	return string(data), nil
}

func (e *Ends) options() []jobs.SourceOption {
	return []jobs.SourceOption{jobs.Rate(e.rate), jobs.SkipMalformed(e.skip)}
}

// Output writes JSON Lines.
func Output[T any](e *Ends) jobs.Sink[T] {
	if isKafka(e.output) {
		return kafkaSink[T](e)
	}
	return files.Write[T](e.output)
}
