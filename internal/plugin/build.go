package plugin

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Build compiles the job in dir, and writes the plugin to out atomically. It reports slow steps to log. The compiler's
// messages are in the error.
func (h *Host) Build(ctx context.Context, dir, out string, log io.Writer) error {
	if err := mayOverwrite(out); err != nil {
		return err
	}
	file, err := h.Cached(ctx, dir, log)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err = os.MkdirAll(filepath.Dir(out), 0o777); err == nil {
		err = renameio.WriteFile(out, data, 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", out, err)
	}
	return nil
}

// mayOverwrite keeps a mistake such as `-o job.go` or `-o weir` from destroying a file.
func mayOverwrite(out string) error {
	stat, err := os.Stat(out)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("cannot write %s: %w", out, err)
	case !stat.Mode().IsRegular():
		return fmt.Errorf("cannot write the plugin to %s, which is not a file; name one, such as job.so", out)
	}
	f, err := os.Open(out)
	if err != nil {
		return err
	}
	defer f.Close()
	magic, err := io.ReadAll(io.LimitReader(f, 4))
	if err != nil {
		return err
	}
	const elf, machO = "\x7fELF", "\xcf\xfa\xed\xfe"
	info, err := buildinfo.Read(f) // a damaged plugin has none, and may be replaced
	isProgram := err == nil && setting(info, "-buildmode") != "plugin"
	if isProgram || !bytes.HasPrefix([]byte(elf), magic) && !bytes.HasPrefix([]byte(machO), magic) {
		return fmt.Errorf("%s exists and is not a plugin; remove it, or choose another name with -o", out)
	}
	return nil
}

// Cached returns the path of a plugin for the job in dir. It builds one if the job or anything that it imports has
// changed. The file never changes, but a later build may delete it once it has been unused for an hour. So a job that
// will load it again must keep a link or a copy.
func (h *Host) Cached(ctx context.Context, dir string, log io.Writer) (file string, err error) {
	c := &compilation{log: log}
	if c.host, err = h.identity(); err != nil {
		return "", err
	}
	if c.source, err = h.source(); err != nil {
		return "", err
	}
	if c.job, err = findJob(dir); err != nil {
		return "", err
	}
	if c.tool, err = findToolchain(ctx, c.host, log); err != nil {
		return "", err
	}
	if err := c.source.refreshCopy(c.job.module); err != nil {
		fmt.Fprintf(log, "The job's %s folder, which only the go command needs, could not be refreshed: %v\n", copyDir, err)
	}

	cache, err := openCache(h.cacheDir)
	if err != nil {
		return "", err
	}
	defer cache.prune()
	if c.scratch, err = cache.scratch(); err != nil {
		return "", err
	}
	defer os.RemoveAll(c.scratch)
	if c.workspace, err = workspaceFor(c.job.module, c.source, cache); err != nil {
		return "", err
	}

	out := filepath.Join(c.scratch, "job.so")
	previous := cache.copyNewest(c.job.dir, out)
	resolved, err := c.run(ctx, out)
	if err != nil {
		return "", err
	}
	info, err := buildinfo.ReadFile(out)
	if err != nil {
		return "", err
	}
	if cause := mismatch(info, c.host, c.source); cause != "" {
		return "", fmt.Errorf("the plugin built from %s does not fit this weir: %s\nLook for the cause in `go env -changed`", dir, cause)
	}
	if file, err = cache.add(c.job.dir, out); err != nil {
		return "", err
	}
	if file != previous {
		for _, pin := range resolved {
			if !pin.upgrade() {
				fmt.Fprintf(log, "Using this weir's %s %s in place of %s: a plugin must share it with weir.\n", pin.path, pin.have, pin.want)
			}
		}
	}
	return file, nil
}
