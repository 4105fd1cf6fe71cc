package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/fault"
)

// ByHash followed by the SHA-256 of a plugin, in hex, stands for one that was given to PutPlugin.
const ByHash = "sha256:"

// IsHash reports whether a text has the form of a plugin's hash.
var IsHash = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString

func hashOfFile(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// HasPlugin reports whether a plugin that this weir can load has been uploaded.
func (s *Supervisor) HasPlugin(ctx context.Context, hash string) bool {
	return IsHash(hash) && s.site.hasPlugin(ctx, s.only, hash)
}

// PutPlugin keeps a plugin for the jobs that are about to name it, unless this weir could not load it.
func (s *Supervisor) PutPlugin(ctx context.Context, hash string, content io.Reader) error {
	if !IsHash(hash) {
		return fault.Usage.Wrap(fmt.Errorf("%q is not a SHA-256, in 64 lower-case hex digits", hash))
	}
	if err := os.MkdirAll(s.home.Cache(), 0o700); err != nil {
		return err
	}
	upload, err := os.CreateTemp(s.home.Cache(), "upload-")
	if err != nil {
		return err
	}
	defer os.Remove(upload.Name())
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(upload, sum), content)
	if err = errors.Join(err, upload.Close()); err != nil {
		return fmt.Errorf("receiving the plugin: %w", err)
	}
	if got := fmt.Sprintf("%x", sum.Sum(nil)); got != hash {
		return fault.Usage.Wrap(fmt.Errorf("the plugin's SHA-256 is %s, and not %s", got, hash))
	}
	if err := s.checkPlugin(upload.Name()); err != nil {
		return fault.Refused.Wrap(aboutPlugin(err, upload.Name()))
	}
	return s.site.keepPlugin(ctx, s.only, hash, upload.Name())
}

// aboutPlugin takes out of an error the name of a file that the user has never seen.
func aboutPlugin(err error, file string) error {
	return errors.New(strings.NewReplacer("-o "+file+" ", "", file, "the plugin").Replace(err.Error()))
}

// identify finds the hash of the version's plugin.
func (v *version) identify() (err error) {
	if hash, uploaded := strings.CutPrefix(v.file, ByHash); uploaded {
		v.Plugin = hash
	} else if v.file == "" {
		v.Entry = ""
	} else {
		v.Plugin, err = hashOfFile(v.file)
	}
	return err
}

// keepPlugin gives the job a copy of its own, so that restarts and rollbacks run the same code whatever becomes of the user's file.
func (j *Job) keepPlugin(ctx context.Context, v *version) error {
	err := v.identify()
	switch {
	case err != nil || v.file == "":
		return err
	case !strings.HasPrefix(v.file, ByHash):
		err = j.site.keepPlugin(ctx, j.id, v.Plugin, v.file)
	case !IsHash(v.Plugin) || !j.site.hasPlugin(ctx, j.id, v.Plugin):
		err = fault.NotFound.Wrap(fmt.Errorf("no plugin %s that this weir can load has been uploaded", v.file))
	}
	v.file = j.site.plugin(j.id, v.Plugin)
	return err
}

// prunePlugins is called with the job's lock held.
func (j *Job) prunePlugins() {
	spared, versions := []string{j.version.file}, j.history.Versions
	old := max(len(versions)-pluginsKept, 0)
	for _, v := range versions[old:] {
		spared = append(spared, v.Plugin)
	}
	for i, v := range versions[:old] {
		if !slices.Contains(spared, v.Plugin) {
			versions[i].Plugin = ""
		}
	}
	j.site.prunePlugins(j.id, spared)
}
