package kafka

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"
)

func numbers(count int) (words []string) {
	for i := range count {
		words = append(words, strconv.Itoa(i))
	}
	return words
}

func TestRecordsStayWholeWhileTheirMemoryIsUsedAgain(t *testing.T) {
	f := newFake(t, 1)
	s := newSink(f.cluster)
	var buffer []byte
	s.encode = func(word string) (Record, error) {
		buffer = append(buffer[:0], word...)
		return Record{Value: buffer}, nil
	}
	writer, err := s.openWriter(f.ctx, firstAttempt)
	check(t, err)
	defer writer.Close()
	// With room for two batches, each later one waits for the memory of an earlier one.
	writer.(*producer[string]).memory = semaphore.NewWeighted(2 * batchBytes)
	words := numbers(20 * batchRecords)
	for some := range slices.Chunk(words, batchRecords+50) {
		check(t, writer.Write(f.ctx, some))
	}
	check(t, writer.Flush(f.ctx))
	mustBe(t, f.read(nil).take(all), strings.Join(words, " "))
}

func TestAWriteWaitsWhileUnansweredBatchesFillTheirRoom(t *testing.T) {
	f := newFake(t, 1)
	s := newSink(f.cluster)
	s.retryTime = time.Second
	writer, err := s.openWriter(f.ctx, firstAttempt)
	check(t, err)
	defer writer.Close()
	writer.(*producer[string]).memory = semaphore.NewWeighted(batchBytes)
	f.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		return nil, errors.New("the connection is cut"), true
	})
	mustSay(t, writer.Write(f.ctx, numbers(2*batchRecords)), "has not taken its records")
}

func TestTheResultsBeforeOneThatCannotBeEncodedAreWritten(t *testing.T) {
	f := newFake(t, 1)
	s := newSink(f.cluster)
	s.maxBytes = 512
	stager := f.staging(s, firstAttempt, "")
	mustSay(t, stager.Write(f.ctx, []string{"a", "b", strings.Repeat("x", 512), "c"}), "too large")
	prepared, err := stager.Prepare(f.ctx, 1)
	check(t, err)
	check(t, s.Commit(f.ctx, prepared))
	mustBe(t, f.read(nil).take(all), "a b")
}
