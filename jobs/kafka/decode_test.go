package kafka

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-io/weir/jobs"
)

func TestADecodersPassingFaultRejectsNoRecord(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]error{
		"marked":  jobs.Transient(errors.New("the registry answers 503")),
		"network": &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, 1)
			f.produce(0, "a b c")
			var failures atomic.Int64
			source := Read(f.cluster, []string{"t"}, func(r Record) (string, error) {
				if r.Offset == 1 && failures.Add(-1) >= 0 {
					return "", cause
				}
				return text(r)
			})

			failures.Store(1)
			brief, err := begin(f, source, nil)
			check(t, err)
			mustBe(t, brief.take(all), "a b c")

			failures.Store(all)
			lasting, err := begin(f, source, nil)
			check(t, err)
			_, err = lasting.next(all)
			mustRestart(t, err, "t/0 at offset 1", cause.Error())
			if len(brief.rejected)+len(lasting.rejected) > 0 {
				t.Fatalf("these were rejected: %v %v", brief.rejected, lasting.rejected)
			}
		})
	}
}

func TestConfluentsWireFormatIsNamedAndNeverMalformed(t *testing.T) {
	t.Parallel()
	for value, says := range map[string]string{
		"\x00\x00\x00\x00\x07" + `{"n":1}`: "cuts those off",
		"\x00\x00\x01\x86\xa1\x02":         "id 100001",
	} {
		t.Run(says, func(t *testing.T) {
			f := newFake(t, 1)
			garbage := []*kgo.Record{{Value: make([]byte, 8)}, {Value: []byte("\x00{\x00\"\x00n")}, {Value: []byte{0}}}
			check(t, f.client().ProduceSync(f.ctx, append(garbage, &kgo.Record{Value: []byte(value)})...).FirstErr())
			r, err := begin(f, Read(f.cluster, []string{"t"}, FromJSON[struct{ N int }]), nil)
			check(t, err)
			_, err = r.next(all)
			mustRefuse(t, err, "t/0 at offset 3", "Confluent's wire format", says)
		})
	}
}
