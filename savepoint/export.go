package savepoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/wire"
)

// Export makes a savepoint out of one of a job's checkpoints. Its steps are
// NewExport, Copy, Write once the checkpoint is complete, and Seal once its output is committed.
type Export struct {
	Folder   Location
	kind     wire.Metadata_Kind
	stopped  bool
	checksum uint32
}

// NewExport makes the folder of a savepoint inside parent, which shows early
// whether it can be written. Stopped says that the job will end with it.
func NewExport(parent Location, jobID string, kind wire.Metadata_Kind, stopped bool) (*Export, error) {
	var unique [6]byte
	rand.Read(unique[:])
	e := &Export{Folder: parent.Join(fmt.Sprintf("savepoint-%.6s-%x", jobID, unique)), kind: kind, stopped: stopped}
	if err := parent.storage.makeDir(e.Folder.path); err != nil {
		return nil, fmt.Errorf("cannot write a savepoint in %s: %w", parent, err)
	}
	return e, nil
}

// Copy gives the savepoint the checkpoint's runs. A canonical savepoint shares no
// storage with the job; a native one links to its files where it can.
func (e *Export) Copy(checkpoint *Snapshot) error {
	return copyRuns(checkpoint, e.Folder, e.kind == wire.Metadata_NATIVE)
}

// Write writes the savepoint's metadata.
func (e *Export) Write(checkpoint *Snapshot) error {
	m := proto.CloneOf(checkpoint.Metadata)
	m.Kind, m.Stopped = e.kind, e.stopped
	var err error
	e.checksum, err = writeEnvelope(e.Folder.Join(metadataFile), metadataMagic, m)
	return err
}

// Seal marks the savepoint's output as committed.
func (e *Export) Seal() error {
	return e.Folder.Join(committedFile).write([]byte(markerFor(e.checksum)))
}

// Discard removes a savepoint that could not be finished.
func (e *Export) Discard() {
	_ = e.Folder.storage.remove(e.Folder.Join(metadataFile).path)
	_ = e.Folder.removeFolder()
}

// copyRuns checks every byte that it copies.
func copyRuns(from *Snapshot, to Location, mayLink bool) error {
	for _, o := range from.Operators {
		for _, run := range o.Runs {
			target := to.Join(run.File)
			if mayLink && to.storage.link(from.Folder.Join(run.File).path, target.path) == nil {
				continue
			}
			if err := copyRunTo(target, from.Folder, run); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyRunTo(target, folder Location, run *wire.Run) error {
	d, err := target.storage.create(target.path)
	if err != nil {
		return err
	}
	defer d.discard()
	if err := copyRun(d, folder, run); err != nil {
		return err
	}
	return d.publish()
}

// Dispose deletes the files of a savepoint, and its folder if that leaves it empty.
func Dispose(location Location) error {
	s, err := Open(location)
	if err != nil {
		return err
	}
	if s.Kind == wire.Metadata_CHECKPOINT {
		return fmt.Errorf("%s is a checkpoint, not a savepoint; \"weir rm %s\" deletes its job's checkpoints", s.Folder, s.JobId)
	}
	// The metadata goes last, so that a disposal which is interrupted can be repeated.
	names := []string{metadataFile, committedFile}
	for _, o := range s.Operators {
		for _, run := range o.Runs {
			names = append(names, run.File)
		}
	}
	for _, name := range slices.Backward(names) {
		if err := ignoreMissing(s.Folder.storage.remove(s.Folder.Join(name).path)); err != nil {
			return err
		}
	}
	_ = s.Folder.storage.remove(s.Folder.path) // it stays if it holds others' files
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
