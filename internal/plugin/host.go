// Package plugin builds jobs as Go plugins that this very binary can load,
// judges plugins built earlier, and loads them. It is internal to the engine,
// and not an API for other programs.
//
// Go loads a plugin only if every package that it shares with its host was
// compiled from the same text, under the same file names, by the same compiler
// with the same flags. So a build takes all of these from the host, and none
// from the job or the environment:
//
//   - weir's packages come from the source that the binary embeds;
//   - every module that the host links is pinned to the host's version;
//   - the compiler is told to record the file names that the host recorded;
//   - the Go version, flags and target are those of the host's build info.
//
// The job's own go.mod and go.sum are never written to: all of this is said in
// a go.work file that lasts for one build.
package plugin

import (
	"errors"
	"io/fs"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"golang.org/x/mod/modfile"
)

const weirModule = "github.com/weir-io/weir"

// A Host is this binary, seen as the program that plugins must fit.
type Host struct {
	cacheDir string
	source   func() (tree, error)
	identity func() (identity, error)
}

// NewHost returns the running binary as a Host. source holds go.mod, go.sum and
// the packages that jobs import; cacheDir is made when a build needs it.
// NewHost itself reads nothing.
func NewHost(source fs.FS, cacheDir string) *Host {
	return &Host{
		cacheDir: cacheDir,
		source:   sync.OnceValues(func() (tree, error) { return readTree(source) }),
		identity: sync.OnceValues(ownIdentity),
	}
}

// An identity is how a binary was compiled.
type identity struct {
	*debug.BuildInfo
	root     string // the path prefix of weir's source files, as the binary records them
	modCache string // likewise for other modules; empty under -trimpath
}

func ownIdentity() (identity, error) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return identity{}, errors.New("this weir has no build information, which plugins need; build it with the go command")
	}
	if setting(info, "CGO_ENABLED") != "1" {
		return identity{}, errors.New("this weir was built without cgo, so it runs only its built-in jobs; " +
			"install a C compiler and build weir again with CGO_ENABLED=1")
	}
	return identity{
		BuildInfo: info,
		root:      recordedPrefix(reflect.ValueOf(NewHost), "/internal/plugin/"),
		modCache:  recordedPrefix(reflect.ValueOf(modfile.Parse), "/golang.org/x/mod@"),
	}, nil
}

// recordedPrefix returns what precedes part in the name of fn's source file.
func recordedPrefix(fn reflect.Value, part string) string {
	f := runtime.FuncForPC(fn.Pointer())
	file, _ := f.FileLine(f.Entry())
	return file[:max(strings.LastIndex(file, part), 0)]
}

func setting(info *debug.BuildInfo, key string) string {
	for _, s := range info.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// The build settings that a plugin must have in common with its host.
var (
	sharedSwitches = []string{"-race", "-msan", "-asan", "-trimpath"}
	sharedEnv      = []string{
		"GOOS", "GOARCH", "GOEXPERIMENT", "GOFIPS140",
		"GO386", "GOAMD64", "GOARM", "GOARM64", "GOPPC64", "GORISCV64",
	}
)

// goRelease drops the experiments that follow the release in a Go version.
func goRelease(version string) string {
	version, _, _ = strings.Cut(version, "X:")
	return strings.TrimRight(version, " -")
}

// dependency returns the version at which the host links a module, if it does.
func (id identity) dependency(path string) (version string, ok bool) {
	for _, dep := range id.Deps {
		if dep.Path == path && path != weirModule {
			return linkedVersion(dep), true
		}
	}
	return "", false
}

func linkedVersion(m *debug.Module) string {
	if m.Replace != nil {
		return m.Replace.Version
	}
	return m.Version
}
