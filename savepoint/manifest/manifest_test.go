package manifest

import (
	"context"
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/internal/envelope"
	"github.com/weir-io/weir/savepoint/internal/s3test"
	"github.com/weir-io/weir/savepoint/objstorage"
)

var background = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func temporary(t *testing.T) objstorage.Location { return must(objstorage.Parse(t.TempDir())) }

func newBucket() objstorage.Location {
	return must(objstorage.Parse(s3test.NewFolder("north")))
}

func noCheckpoints() error { return nil }

// created returns a new manifest of the owner "first", which answers no challenge.
func created(t *testing.T, folder objstorage.Location) *Manifest {
	m := must(Create(background, folder, Claim{Owner: "first", Retain: 1}))
	m.ownership.stopLease()
	t.Cleanup(func() { m.Close(background) })
	return m
}

func TestANameGoesToOneOfTwoRivals(t *testing.T) {
	const name = "../a job/..."
	folder := temporary(t)
	first, second := must(ReadName(background, folder, name)), must(ReadName(background, folder, name))
	check(t, first.Give(background, "aa"))
	if err := second.Give(background, "bb"); !errors.Is(err, ErrLive) {
		t.Fatalf("the second got: %v", err)
	}
	if got := must(ReadName(background, folder, name)).JobID; got != "aa" || len(must(folder.List(background))) != 1 {
		t.Fatalf("job %q has the name, and the folder %q", got, must(folder.List(background)))
	}
}

func TestAJobIsRemovedInSpiteOfADamagedNameAndAnInterruptedLease(t *testing.T) {
	checkpoints := temporary(t)
	folder := checkpoints.Join("aa")
	created(t, folder).Close(background)
	name := must(ReadName(background, checkpoints, "totals"))
	check(t, name.Give(background, "aa"))
	check(t, name.register.file(1).Write(background, []byte("rot")))
	must(folder.Join(leaseFile).Create(background))

	check(t, Remove(background, folder, "totals", Claim{}, noCheckpoints))
	mustNotExist(t, folder)
}

func TestAFormerOwnerIsFencedInAVersionedBucket(t *testing.T) {
	s3test.Start(t)
	for _, writesSince := range []int{0, 5} { // after five, the generation that it would write is free again
		first := created(t, newBucket())
		second := must(Acquire(background, first.Folder(), Claim{Owner: "second", Dead: "first", Retain: 1}))
		for range writesSince {
			must(second.NextAttempt(background))
		}
		if _, err := first.NextAttempt(background); !errors.Is(err, ErrDeposed) {
			t.Errorf("the former owner's write gave: %v", err)
		}
		must(second.NextAttempt(background))
		second.Close(background)
	}
}

func TestAFreeLockDoesNotShowThatAClustersJobHasEnded(t *testing.T) {
	m := must(Create(background, temporary(t), fencedClaim("first", new(100))))
	if ReadEnded(background, m.folder, "") != nil {
		t.Error("a job that a cluster runs passes for ended")
	}
	m.Close(background)
	if ReadEnded(background, m.folder, "") == nil {
		t.Error("a job that the cluster has ended does not pass for ended")
	}
}

func TestStoredFlagsAreReadAsConsentsAndNotWrittenAgain(t *testing.T) {
	for _, c := range []struct {
		flags []string
		want  *wire.Consents
	}{
		{nil, nil},
		{[]string{"--allowNonRestoredState"}, &wire.Consents{DropUnclaimed: true}},
		{[]string{"--reset-watermarks"}, &wire.Consents{ResetWatermarks: true}},
		{[]string{"--allow-drained", "--assume-committed"}, &wire.Consents{AssumeCommitted: true}},
		{[]string{"--drop sum/a", "--drop in/a b.csv"}, &wire.Consents{Drop: []string{"sum/a", "in/a b.csv"}}},
	} {
		folder := temporary(t)
		versions := manifestOf(folder)
		old := must(proto.Marshal(&wire.Manifest{Launch: &wire.Launch{Consents: c.flags}}))
		check(t, errors.Join(versions.folder.MakeDir(), versions.file(1).Write(background, envelope.Manifest.Wrap(1, old))))
		want := &wire.Launch{Spent: c.want}
		if got := must(Read(background, folder)).Launch(); !proto.Equal(got, want) {
			t.Errorf("%q is read as %v", c.flags, got)
		}
		must(Acquire(background, folder, Claim{Owner: "next"})).Close(background)
		var written wire.Manifest
		must(versions.read(background, &written))
		if !proto.Equal(written.Launch, want) {
			t.Errorf("%q is written as %v", c.flags, written.Launch)
		}
	}
}
