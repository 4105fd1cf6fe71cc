package plugin

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestPluginsLoadHoweverTheHostWasBuilt(t *testing.T) {
	for _, flags := range [][]string{nil, {"-trimpath"}, {"-race"}, {"-tags=extra", "-ldflags=-s -w"}} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			h := newHost(t, "", flags...)
			h.write(t, libraryJob("tint.Err(nil)"))
			log := h.prints(t, "job", "err")
			wantText(t, log, "github.com/lmittmann/tint v1.0.3 in place of v1.1.2")
		})
	}
}

func TestAPluginHasLineNumbersButNoDWARF(t *testing.T) {
	h := newHost(t, "")
	h.write(t, map[string]string{"job/go.mod": jobModule, "job/job.go": jobSource("1 / (s.Count() - 128)")})
	h.ok(t, "build", "job", "job.so")
	_, trace, _ := h.exec(h.binary, "run", "job.so", "Job")
	wantText(t, trace, "divide by zero", "example.com/job.Job(", "job/job.go:6")
	if runtime.GOOS != "linux" {
		return
	}
	file, err := elf.NewFile(strings.NewReader(read(t, h.dir, "job.so")))
	if err != nil {
		t.Fatal(err)
	}
	if file.Section(".debug_info") != nil {
		t.Error("the plugin has DWARF")
	}
}

func TestPluginsLoadFromAnotherModuleCache(t *testing.T) {
	h := newHost(t, "")
	h.write(t, simpleJob)
	h.prints(t, "my job", "128") // fills the usual cache, which then serves as the only proxy

	usual := strings.TrimSpace(h.goIn(t, ".", "env", "GOMODCACHE"))
	h = h.with("GOMODCACHE="+filepath.Join(h.dir, "modules"), "GOPROXY=file://"+usual+"/cache/download", "GOSUMDB=off")
	defer h.goIn(t, ".", "clean", "-modcache")
	wantText(t, h.prints(t, "my job", "128"), "go: downloading github.com/cespare/xxhash/v2")
}

func TestTheUsersGoSettingsDoNotBreakABuild(t *testing.T) {
	h := newHost(t, "")
	h.write(t, simpleJob)
	h.write(t, map[string]string{
		"goenv":   "GOFLAGS=-trimpath\n" + "GOPROXY=" + h.goIn(t, ".", "env", "GOPROXY"),
		"go.work": "go 1.26.0\nuse ./elsewhere\n",
	})
	h.with("GOFLAGS=-mod=mod -race", "CGO_ENABLED=0", "GOOS=windows", "GOARCH=386", "GO111MODULE=off", "GOTOOLCHAIN=go1.21.0").
		prints(t, "my job", "128")
	h.with("GOFLAGS=", "GOENV="+filepath.Join(h.dir, "goenv"), "GOWORK=/no/such/go.work").prints(t, "my job", "128")
}

func TestALibraryThatNeedsTheNewerVersionIsNamed(t *testing.T) {
	h := newHost(t, "")
	h.write(t, libraryJob("tint.Attr(1, tint.Err(nil))"))
	wantText(t, h.fails(t, "build", "job", "job.so"),
		"github.com/lmittmann/tint: the job wants v1.1.2, and this weir has v1.0.3 (imported by example.com/lib)",
		"lib/lib.go:3:", "undefined: tint.Attr")
}

func TestOnlyTheModuleAtFaultIsNamed(t *testing.T) {
	h := newHost(t, "")
	h.write(t, libraryJob("tint.Err(nil)"))
	h.write(t, map[string]string{
		"job/go.mod":          read(t, h.dir, "job/go.mod") + "replace github.com/cespare/xxhash/v2 => ../fork\n",
		"job/more.go":         "package main\nimport _ \"github.com/cespare/xxhash/v2/extra\"\n",
		"fork/go.mod":         "module github.com/cespare/xxhash/v2\ngo 1.22\n",
		"fork/hash.go":        "package xxhash\nfunc Sum64([]byte) uint64 { return 0 }\n",
		"fork/extra/extra.go": "package extra\n",
	})
	got := h.fails(t, "build", "job", "job.so")
	wantText(t, got, "github.com/cespare/xxhash/v2: the job wants ../fork, and this weir has v2.", "xxhash/v2/extra")
	if strings.Contains(got, "tint") || strings.Contains(got, "go get") {
		t.Errorf("the error misleads:\n%s", got)
	}
}

func TestATypoIsReportedInTheJobsOwnFileAndBlamesNoLibrary(t *testing.T) {
	h := newHost(t, "")
	h.write(t, libraryJob("tint.Err(nil)"))
	h.prints(t, "job", "err")
	before := read(t, h.dir, "job.so")

	h.write(t, map[string]string{"job/job.go": jobSource("lib.Kye()", "example.com/lib")})
	got := h.fails(t, "build", "job", "job.so")
	wantText(t, got, "\njob/job.go:7:", "undefined: lib.Kye")
	if strings.Contains(got, "tint") {
		t.Errorf("a library is blamed:\n%s", got)
	}
	if read(t, h.dir, "job.so") != before {
		t.Error("the failed build changed the earlier plugin")
	}
}

func TestAJobMayBeAnyPackageOfItsModuleAndReachedByALink(t *testing.T) {
	h := newHost(t, "")
	h.write(t, map[string]string{
		"app/go.mod":              "module app\ngo 1.22\n", // it need not even require weir
		"app/internal/say/say.go": "package say\nconst Word = \"hello\"\n",
		"app/jobs/one/job.go":     jobSource("say.Word", "app/internal/say"),
	})
	if err := os.Symlink("app/jobs/one", filepath.Join(h.dir, "link")); err != nil {
		t.Fatal(err)
	}
	h.prints(t, "link", "hello")
	wantAbsent(t, h.dir, "app", copyDir)
	wantAbsent(t, h.dir, "app", "go.sum")
}

func TestTheUsersWorkspaceSuppliesLibraries(t *testing.T) {
	h := newHost(t, "")
	h.write(t, map[string]string{
		"go.work":    "go 1.26.0\nuse ./job\nuse ./lib\nreplace example.com/far => ./far\n",
		"job/go.mod": jobModule,
		"job/job.go": jobSource("lib.Word", "example.com/lib"),
		"lib/go.mod": "module example.com/lib\ngo 1.22\nrequire example.com/far v1.0.0\n",
		"lib/lib.go": "package lib\nimport \"example.com/far\"\nconst Word = far.Word\n",
		"far/go.mod": "module example.com/far\ngo 1.22\n",
		"far/far.go": "package far\nconst Word = \"far\"\n",
	})
	h.with("GOWORK=").prints(t, "job", "far")
}

func TestVendoredLibrariesAreUsed(t *testing.T) {
	h := newHost(t, "")
	h.write(t, libraryJob("tint.Err(nil)"))
	h.prints(t, "job", "err")
	h.goIn(t, "job", "mod", "tidy")
	h.goIn(t, "job", "mod", "vendor")
	if err := os.RemoveAll(filepath.Join(h.dir, "lib")); err != nil {
		t.Fatal(err)
	}
	// Ranging over a number needs the language version that modules.txt records.
	h.write(t, map[string]string{"job/vendor/example.com/lib/lib.go": `package lib
import "github.com/lmittmann/tint"
func Key() (s string) { for range 2 { s += tint.Err(nil).Key }; return }
`})
	h.prints(t, "job", "errerr")
}

func TestAJobInsideWeirsCheckoutBuildsUntilSharedSourceChanges(t *testing.T) {
	h := newHost(t, "")
	if err := writeCheckout(filepath.Join(h.dir, "weir")); err != nil {
		t.Fatal(err)
	}
	h.write(t, map[string]string{"weir/examples/one/job.go": jobSource("s.Count()")})
	h.prints(t, "weir/examples/one", "128")

	const file = "weir/keygroups/keygroups.go"
	h.write(t, map[string]string{file: "// Edited.\n\n" + read(t, h.dir, file)})
	wantText(t, h.fails(t, "build", "weir/examples/one", "job.so"), file+" has changed since this weir was built")
}

func TestBuildRefreshesOnlyItsOwnCopyOfWeir(t *testing.T) {
	h := newHost(t, "")
	h.write(t, simpleJob)
	h.prints(t, "my job", "128")
	h.write(t, map[string]string{"my job/.weir/keygroups/keygroups.go": "old", "my job/.weir/keygroups/gone.go": "old"})
	h.prints(t, "my job", "128")
	if read(t, h.dir, "my job/.weir/keygroups/keygroups.go") != read(t, "../../keygroups/keygroups.go") {
		t.Error("a stale file was kept")
	}
	wantAbsent(t, h.dir, "my job/.weir/keygroups/gone.go")
	wantAbsent(t, h.dir, "my job/.weir/keygroups/keygroups_test.go")
	if read(t, h.dir, "my job/go.mod") != jobModule {
		t.Error("the job's go.mod was changed")
	}

	if err := os.Remove(filepath.Join(h.dir, "my job", copyDir, marker)); err != nil {
		t.Fatal(err)
	}
	h.write(t, map[string]string{"my job/.weir/keygroups/keygroups.go": "mine"})
	h.prints(t, "my job", "128")
	if read(t, h.dir, "my job/.weir/keygroups/keygroups.go") != "mine" {
		t.Error("a folder that weir did not write was overwritten")
	}
}

func TestWhatCannotBeBuiltIsRefusedWithTheCause(t *testing.T) {
	h := newHost(t, "")
	h.write(t, simpleJob)
	h.write(t, map[string]string{
		"program":                 read(t, filepath.Dir(h.binary), filepath.Base(h.binary)),
		"loose/job.go":            jobSource("1"),
		"my job/lib/lib.go":       "package lib\n",
		"my job/empty/notes.txt":  "",
		"my job/unknown/job.go":   jobSource("1", "example.com/unknown"),
		"my job/unfinished/go.go": "package main\nimport (",
		"future/go.mod":           "module future\ngo 1.999\n",
		"future/job.go":           jobSource("1"),
		"garbled/job.go":          jobSource("1"),
		"garbled/go.mod":          "modul garbled\n",
	})
	for _, c := range []struct{ dir, out, want string }{
		{"nowhere", "job.so", "nowhere: no such file"},
		{"my job/job.go", "job.so", "my job/job.go is not a folder"},
		{"loose", "job.so", "loose is not in a Go module"},
		{"my job/lib", "job.so", "my job/lib holds package lib"},
		{"my job/empty", "job.so", "my job/empty has no Go files"},
		{"my job/unknown", "job.so", "go get example.com/unknown"},
		{"my job/unfinished", "job.so", "my job/unfinished/go.go:2:"},
		{"future", "job.so", "asks for go 1.999"},
		{"garbled", "job.so", "garbled/go.mod:1: unknown directive"},
		{"my job", "my job/job.go", "my job/job.go exists and is not a plugin"},
		{"my job", "program", "program exists and is not a plugin"},
		{"my job", "loose", "loose, which is not a file"},
		{"my job", "loose/job.go/job.so", "cannot write loose/job.go/job.so"},
	} {
		wantText(t, h.fails(t, "build", c.dir, c.out), c.want)
	}
	wantAbsent(t, h.dir, "job.so")
}

func TestAMissingOrWrongToolIsNamed(t *testing.T) {
	h := newHost(t, "")
	h.write(t, simpleJob)
	release := goRelease(runtime.Version())
	wantText(t, h.with("PATH="+h.dir).fails(t, "build", "my job", "job.so"), "needs the go command", release)
	wantText(t, h.with("CC=no-such-cc").fails(t, "build", "my job", "job.so"), "needs a C compiler", "no-such-cc")

	// An older go command, which can switch to another version only if NEWER names it.
	script := `#!/bin/sh
if [ "$GOTOOLCHAIN" = local ]; then echo '{"GOVERSION":"go1.21.0"}'; exit; fi
if [ -z "$NEWER" ]; then echo "go: download $GOTOOLCHAIN: toolchain not available" >&2; exit 1; fi
exec "$NEWER" "$@"
`
	if err := os.WriteFile(filepath.Join(h.dir, "go"), []byte(script), 0o777); err != nil {
		t.Fatal(err)
	}
	newer, err := exec.LookPath("go")
	if err != nil {
		t.Fatal(err)
	}
	h = h.with("PATH=" + h.dir + ":" + os.Getenv("PATH"))
	wantText(t, h.fails(t, "build", "my job", "job.so"), "must be compiled by "+release, "is go1.21.0", "toolchain not available")
	wantText(t, h.with("NEWER="+newer).prints(t, "my job", "128"), "switching to "+release)
}
