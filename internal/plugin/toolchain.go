package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A toolchain is a go command of the host's version, set up as the host's was.
type toolchain struct {
	env      []string
	modCache string
	log      io.Writer
}

func findToolchain(ctx context.Context, id identity, log io.Writer) (toolchain, error) {
	want := goRelease(id.GoVersion)
	if _, err := exec.LookPath("go"); err != nil {
		return toolchain{}, fmt.Errorf("building a job needs the go command, which is not in PATH; install %s from https://go.dev/dl\n"+
			"Or run `weir build DIR` with this same weir on a machine that has it: the file that it writes runs without Go", want)
	}
	// An empty GOFLAGS would let one set by `go env -w` through.
	t := toolchain{log: log, env: append(os.Environ(),
		"GOFLAGS=-buildvcs=false", "GO111MODULE=on", "GOWORK=off", "CGO_ENABLED=1", "GOTOOLCHAIN=local")}
	for _, key := range sharedEnv {
		t.env = append(t.env, key+"="+setting(id.BuildInfo, key))
	}

	env, err := t.describe(ctx)
	if err != nil {
		return toolchain{}, err
	}
	if have := goRelease(env.GOVERSION); have != want {
		fmt.Fprintf(log, "The go command is %s; switching to %s, which compiled this weir.\n", have, want)
		t = t.with("GOTOOLCHAIN=" + want)
		if env, err = t.describe(ctx); err == nil && goRelease(env.GOVERSION) != want {
			err = fmt.Errorf("it ran %s", env.GOVERSION)
		}
		if err != nil {
			return toolchain{}, fmt.Errorf("plugins for this weir must be compiled by %s, but the go command is %s and could not switch: %w\n"+
				"Install %[1]s, or build weir again with %[2]s", want, have, err)
		}
	}
	// CC may carry arguments, and quotes that only the go command can read.
	if cc, _, _ := strings.Cut(env.CC, " "); !strings.ContainsAny(cc, `"'`) {
		if _, err := exec.LookPath(cc); err != nil {
			return toolchain{}, fmt.Errorf("building a job needs a C compiler to link it, and %s is not in PATH; install it, or name another in CC", cc)
		}
	}
	t.modCache = env.GOMODCACHE
	return t, nil
}

type goEnv struct{ GOVERSION, GOMODCACHE, CC string }

func (t toolchain) describe(ctx context.Context) (env goEnv, err error) {
	out, err := t.run(ctx, "env", "-json", "GOVERSION", "GOMODCACHE", "CC")
	if err != nil {
		return env, err
	}
	return env, json.Unmarshal(out, &env)
}

func (t toolchain) with(variable string) toolchain {
	t.env = append(slices.Clip(t.env), variable)
	return t
}

// A goFailure is what a go command printed before it failed.
type goFailure string

func (f goFailure) Error() string { return string(f) }

// run returns a go command's output. It runs in the user's working directory,
// so that the file names in its errors are right from there.
func (t toolchain) run(ctx context.Context, args ...string) ([]byte, error) {
	stderr := goMessages{progress: t.log}
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = t.env
	cmd.Stderr = &stderr
	// Once interrupted, the go command removes its temporary files.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 3 * time.Second
	out, err := cmd.Output()
	message := strings.TrimSpace(string(stderr.kept) + string(stderr.partial))
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && message != "":
		return nil, goFailure(message)
	case err != nil:
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}

// goMessages forwards the go command's messages about downloads, which may be slow, and keeps its other output for the
// error.
type goMessages struct {
	progress      io.Writer
	kept, partial []byte
}

func (m *goMessages) Write(p []byte) (int, error) {
	text := slices.Concat(m.partial, p)
	m.partial = nil
	for line := range bytes.Lines(text) {
		switch {
		case !bytes.HasSuffix(line, []byte("\n")):
			m.partial = line
		case bytes.HasPrefix(line, []byte("go: downloading ")):
			_, _ = m.progress.Write(line)
		default:
			m.kept = append(m.kept, line...)
		}
	}
	return len(p), nil
}
