package manifest

import (
	"context"
	"errors"
	"io/fs"

	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/internal/envelope"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// DocumentName names a small file that is kept with a job's checkpoints, and is replaced as a whole.
type DocumentName string

// The documents of a job.
const (
	History DocumentName = "_history"
	Events  DocumentName = "_events"
)

var documentKinds = map[DocumentName]envelope.Kind{History: envelope.History, Events: envelope.Events}

func (n DocumentName) register(job objstorage.Location) register {
	return register{job.Join(string(n)), documentKinds[n]}
}

// Plugins returns where a job keeps its plugins.
func Plugins(job objstorage.Location) objstorage.Blobs {
	return objstorage.Blobs{Folder: job.Join("_plugins")}
}

// ReadDocument returns what was last written to a document of a job, or fs.ErrNotExist if nothing was.
func ReadDocument(ctx context.Context, job objstorage.Location, name DocumentName) ([]byte, error) {
	var document wire.Document
	if _, err := name.register(job).read(ctx, &document); err != nil {
		return nil, err
	}
	return document.Content, nil
}

// Document writes one of a job's documents for the owner of its manifest.
// One goroutine at a time may use it, and that need not be the one that uses the manifest.
type Document struct {
	job       objstorage.Location
	claim     Claim
	ownership *ownership
	versions  register

	lastSucceeded bool // this writer has written, and its last write had no error
}

// Document returns the writer of a document. Any goroutine may call it.
func (m *Manifest) Document(name DocumentName) *Document {
	return &Document{job: m.folder, claim: m.claim, ownership: m.ownership, versions: name.register(m.folder)}
}

// Write replaces the document, even a damaged one. After an error the document has its old content or the new.
// It fails with ErrDeposed if the manifest has another owner, or has been closed.
func (d *Document) Write(ctx context.Context, content []byte) error {
	generation, err := d.writeNext(ctx, content)
	for errors.Is(err, errConflict) { // with a write of a predecessor or a successor, or an earlier one of this owner
		generation, err = d.writeNext(ctx, content)
	}
	if err == nil && !d.lastSucceeded { // an interrupted write may have left a draft, or a folder that is not yet durable
		d.versions.removeDrafts(ctx, generation)
		err = d.job.SyncDir()
	}
	d.lastSucceeded = err == nil
	return err
}

// writeNext finds the newest generation before it checks the owner. If the check passes, no successor had written
// by then. So all that a successor writes has at least the generation that is written here, and is never replaced.
func (d *Document) writeNext(ctx context.Context, content []byte) (generation uint64, err error) {
	newest, err := d.versions.newest(ctx)
	if objstorage.IgnoreMissing(err) != nil {
		return 0, err
	}
	if err := d.checkOwner(ctx); err != nil {
		return 0, err
	}
	err = d.versions.folder.MakeDirInParent()
	if err == nil {
		err = d.versions.write(ctx, newest, &wire.Document{Content: content})
	}
	// A removal deletes the manifest first. If the manifest is still there, any removal will find the new file.
	if _, lookErr := manifestOf(d.job).newest(ctx); errors.Is(lookErr, fs.ErrNotExist) {
		d.undo(context.WithoutCancel(ctx), newest+1)
		return 0, notThere(d.job)
	}
	if errors.Is(err, errRemoved) { // only the document had been deleted
		err = nil
	}
	return newest + 1, err
}

func (d *Document) checkOwner(ctx context.Context) error {
	if !d.ownership.held() {
		return ErrDeposed
	}
	record, _, err := readRecord(ctx, d.job)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return notThere(d.job)
	case err != nil:
		return err
	case record.Owner != d.claim.Owner:
		return ErrDeposed
	}
	return d.claim.checkFence(ctx)
}

// undo deletes a generation that was written while the job was being removed, and the folders that it kept from being deleted.
func (d *Document) undo(ctx context.Context, generation uint64) {
	_ = d.versions.file(generation).DeletingVersions().Remove(ctx)
	_ = d.versions.folder.Remove(ctx)
	_ = d.job.Remove(ctx)
}
