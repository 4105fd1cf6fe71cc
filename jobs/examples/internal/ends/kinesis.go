package ends

import (
	"errors"
	"flag"
	"strings"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/kinesis"
)

const (
	kinesisScheme = "kinesis://"
	kinesisStarts = "earliest, latest or a time"
)

func isKinesis(location string) bool { return strings.HasPrefix(location, kinesisScheme) }

type kinesisFlags struct {
	start       kinesis.Start
	skipTrimmed bool
}

func (k *kinesisFlags) define(flags *flag.FlagSet) {
	flags.Func("kinesis-start", "begin a new stream at this `place`: "+kinesisStarts+" (default earliest)", k.setStart)
	flags.BoolVar(&k.skipTrimmed, "kinesis-skip-trimmed", false, "go on, instead of failing, if a stream may have trimmed records that were not read")
}

func (k *kinesisFlags) setStart(text string) error {
	var t jobs.Time
	switch {
	case text == "earliest":
		k.start = kinesis.Earliest()
	case text == "latest":
		k.start = kinesis.Latest()
	case t.UnmarshalText([]byte(text)) == nil:
		k.start = kinesis.Timestamp(t)
	default:
		return errors.New("write " + kinesisStarts + ", in epoch milliseconds or RFC 3339")
	}
	return nil
}

func kinesisSource[T any](e *Ends, location string, start kinesis.Start, decode func(kinesis.Record) (T, error)) jobs.Source[T, kinesis.Position] {
	stream := strings.TrimPrefix(location, kinesisScheme)
	return kinesis.Read(stream, decode, kinesis.Follow(e.follow), kinesis.StartAt(start), kinesis.SkipTrimmed(e.kinesis.skipTrimmed))
}

func kinesisText(r kinesis.Record) (string, error) { return textOf(r.Data) }
