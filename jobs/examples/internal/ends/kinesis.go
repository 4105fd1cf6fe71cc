package ends

import (
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/kinesis"
)

const (
	kinesisScheme = "kinesis://"
	kinesisStarts = "earliest, latest or a time"
	rangePolicies = "keep, drop-parts or drop-aggregate"
)

// isKinesis reports whether a location is kinesis://NAME, kinesis://ARN or a stream's ARN alone.
func isKinesis(location string) bool {
	return strings.HasPrefix(location, kinesisScheme) || strings.HasPrefix(location, "arn:") && strings.Contains(location, ":kinesis:")
}

type kinesisFlags struct {
	start       kinesis.Start
	skipTrimmed bool
	outOfRange  kinesis.RangePolicy
}

func (k *kinesisFlags) define(flags *flag.FlagSet) {
	flags.Func("kinesis-start", "begin a new stream at this `place`: "+kinesisStarts+" (default earliest)", k.setStart)
	flags.BoolVar(&k.skipTrimmed, "kinesis-skip-trimmed", false, "go on, instead of failing, if a stream may have trimmed records that were not read")
	flags.Func("kinesis-out-of-range", "deal in this `way` with aggregated records that belong in another shard, instead of failing: "+rangePolicies, k.setOutOfRange)
}

func (k *kinesisFlags) setOutOfRange(text string) error {
	policy, known := map[string]kinesis.RangePolicy{"keep": kinesis.KeepParts, "drop-parts": kinesis.DropParts, "drop-aggregate": kinesis.DropAggregate}[text]
	if !known {
		return errors.New("write " + rangePolicies)
	}
	k.outOfRange = policy
	return nil
}

func (k *kinesisFlags) setStart(text string) error {
	switch text {
	case "earliest":
		k.start = kinesis.Earliest()
	case "latest":
		k.start = kinesis.Latest()
	default:
		t, err := parseStart(text)
		if err != nil {
			return fmt.Errorf("write %s: %w", kinesisStarts, err)
		}
		k.start = kinesis.Timestamp(t)
	}
	return nil
}

func kinesisSource[T any](e *Ends, location string, start kinesis.Start, decode func(kinesis.Record) (T, error)) jobs.Source[T, kinesis.Position] {
	stream := strings.TrimPrefix(location, kinesisScheme)
	return kinesis.Read(stream, decode, kinesis.Follow(e.follow), kinesis.StartAt(start),
		kinesis.SkipTrimmed(e.kinesis.skipTrimmed), kinesis.OutOfRange(e.kinesis.outOfRange))
}

func kinesisText(r kinesis.Record) (string, error) { return textOf(r.Data) }
