// Package pluginstore keeps the plugins of jobs, by the SHA-256 of their files, so that restarts and rollbacks run the same
// code whatever becomes of the user's file. It is part of the engine and offered to no other program.
//
// No plugin is stored under a hash that its bytes do not have, and whatever comes from shared
// storage is checked again. So the right to write to the storage is no right to run other code.
package pluginstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// Store is where the workers of a home or a cluster get their plugins.
type Store interface {
	// Reference returns what workers and histories call a job's plugin.
	Reference(jobID, hash string) string
	// Fetch returns a file on this host that holds the plugin. It wraps ErrUnusable if the store has none.
	Fetch(ctx context.Context, jobID, hash string) (file string, err error)
	// Has is Fetch for a job that is about to name the plugin. It also makes sure that every host can get it.
	Has(ctx context.Context, jobID, hash string) (file string, err error)
	// Put stores content that has the hash.
	Put(ctx context.Context, jobID, hash string, content io.Reader) error
	// Prune may delete the job's plugins but for those that it needs.
	Prune(jobID string, needed []string)
}

// ErrUnusable marks a plugin that is missing or damaged, or that this weir cannot load. Trying again will not help.
var ErrUnusable = errors.New("the plugin cannot be used")

// unusable is an ErrUnusable with words of its own.
type unusable struct{ error }

func (u unusable) Unwrap() []error { return []error{u.error, ErrUnusable} }

var errDamaged = errors.New("is damaged")

// IsHash reports whether a text has the form of a plugin's hash.
var IsHash = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString

// HashFile returns the hash of a file.
func HashFile(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return copyAndHash(io.Discard, f)
}

func copyAndHash(to io.Writer, from io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(to, sum), from)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// PutFile stores a user's file. It reads that once, so that the hash is that of the copy even if the file is being replaced.
func PutFile(ctx context.Context, s Store, jobID, file string) (hash string, err error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	hash = fmt.Sprintf("%x", sha256.Sum256(content))
	return hash, s.Put(ctx, jobID, hash, bytes.NewReader(content))
}

// Checker says why this weir could not load a file.
type Checker func(file string) error

// Check wraps ErrUnusable. It leaves the name of the file out of the error, since the user has never seen it.
func (c Checker) Check(file string) error {
	if err := c(file); err != nil {
		return unusable{errors.New(strings.NewReplacer("-o "+file+" ", "", file, "the plugin").Replace(err.Error()))}
	}
	return nil
}

// Upload stores what a client sends, unless it has another hash or this weir could not load it. It is received in the scratch folder.
func Upload(ctx context.Context, s Store, check Checker, scratch, jobID, hash string, content io.Reader) error {
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return err
	}
	upload, err := os.CreateTemp(scratch, "upload-")
	if err != nil {
		return err
	}
	defer os.Remove(upload.Name())
	defer upload.Close()
	got, err := copyAndHash(upload, content)
	if err != nil {
		return fmt.Errorf("receiving the plugin: %w", err)
	}
	if got != hash {
		return fault.Usage.Wrap(fmt.Errorf("the plugin's SHA-256 is %s, and not %s", got, hash))
	}
	if err := check.Check(upload.Name()); err != nil {
		return fault.Refused.Wrap(err)
	}
	if _, err := upload.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return s.Put(ctx, jobID, hash, upload)
}

// install makes a plugin's file whole, or not at all.
func install(file string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithPermissions(0o700))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }()
	if err := write(draft); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

// readBlob copies a plugin from shared storage, and checks its hash. Its errors call that storage where.
func readBlob(ctx context.Context, from objstorage.Blobs, where, hash string, to io.Writer) error {
	if !IsHash(hash) {
		return unusable{fmt.Errorf("%q is not the hash of a plugin", hash)}
	}
	sum := sha256.New()
	switch err := from.Get(ctx, hash, io.MultiWriter(to, sum)); {
	case errors.Is(err, fs.ErrNotExist):
		return unusable{fmt.Errorf("the plugin %s is not in %s; build or find it again", hash, where)}
	case err != nil:
		return fmt.Errorf("fetching the plugin: %w", err)
	case fmt.Sprintf("%x", sum.Sum(nil)) != hash:
		return unusable{fmt.Errorf("the plugin %s in %s %w; build or find it again", hash, where, errDamaged)}
	}
	return nil
}

// writeBlob replaces only a plugin that is damaged, since another node may be fetching one that is whole.
func writeBlob(ctx context.Context, to objstorage.Blobs, hash string, content io.Reader) error {
	err := readBlob(ctx, to, "", hash, io.Discard)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errDamaged):
		err = to.Remove(ctx, hash)
	case errors.Is(err, ErrUnusable):
		err = nil
	}
	if err == nil {
		err = to.Put(ctx, hash, content)
	}
	if err != nil {
		return fmt.Errorf("storing the plugin: %w", err)
	}
	return nil
}
