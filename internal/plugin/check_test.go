package plugin

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
)

func TestAPluginFitsExactlyTheHostsThatShareItsSource(t *testing.T) {
	h := newHost(t, "")
	h.write(t, simpleJob)
	h.prints(t, "my job", "128")

	// The second is embedded, but the plugin does not link it.
	for _, elsewhere := range []string{"main.go", "internal/fault/fault.go"} {
		if got, _ := newHost(t, elsewhere).in(h.dir).ok(t, "run", "job.so", "Job"); got != "128" {
			t.Errorf("after a change of %s, the job printed %q", elsewhere, got)
		}
	}
	dir, err := realPath(filepath.Join(h.dir, "my job"))
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, newHost(t, "keygroups/keygroups.go").in(h.dir).fails(t, "run", "job.so", "Job"),
		"job.so was built for another weir: the source of weir's package keygroups differs",
		"weir build -o job.so '"+dir+"'")
}

func TestEveryMismatchIsNamed(t *testing.T) {
	source, err := readTree(toySource())
	if err != nil {
		t.Fatal(err)
	}
	const built = "path\tx\ndep\texample.com/dep\tv1.0.0\t\nbuild\t-trimpath=true\nbuild\tGOAMD64=v1\n"
	parse := func(text string) *debug.BuildInfo {
		info, err := debug.ParseBuildInfo(text)
		if err != nil {
			t.Fatal(err)
		}
		info.GoVersion = "go1.26.1"
		return info
	}
	host := identity{BuildInfo: parse(built), root: weirModule}
	s := stamp{dir: "/job", paths: host.pathsDigest(), packages: map[string]string{"jobs": source.packageDigest("jobs")}}
	fitting := built + "dep\texample.com/own\tv2.0.0\t\nbuild\t-tags=" + strings.Join(s.tags(), ",") + "\n"

	for _, c := range []struct{ from, to, want string }{
		{"v2.0.0", "v3.0.0", ""},
		{"v1.0.0\t\n", "v1.5.0\n=>\texample.com/dep\tv1.0.0\t\n", ""},
		{"v1.0.0", "v1.5.0", "it has example.com/dep v1.5.0, and this weir has v1.0.0"},
		{"build\t-trimpath=true\n", "", "it was compiled without -trimpath, and this weir with it"},
		{"build\t-trimpath", "build\t-race=true\nbuild\t-trimpath", "it was compiled with -race, and this weir without"},
		{"GOAMD64=v1", "GOAMD64=v3", "it was compiled with GOAMD64=v3, and this weir with GOAMD64=v1"},
		{"-tags=", "-tags=purego,", `it was compiled with the build tags ["purego"], and this weir with []`},
		{s.packages["jobs"], "0", "the source of weir's package jobs differs"},
		{s.paths, "0", "that weir was compiled in another folder, or with another module cache or module version"},
	} {
		if got := mismatch(parse(strings.Replace(fitting, c.from, c.to, 1)), host, source); got != c.want {
			t.Errorf("with %q for %q: got %q, want %q", c.to, c.from, got, c.want)
		}
	}
	older := parse(fitting)
	older.GoVersion = "go1.26.0"
	wantText(t, mismatch(older, host, source), "compiled by go1.26.0, and this weir by go1.26.1")
}

func TestAFileThatIsNoPluginIsRefused(t *testing.T) {
	h := newHost(t, "")
	h.write(t, simpleJob)
	h.prints(t, "my job", "128")
	whole := read(t, h.dir, "job.so")
	h.write(t, map[string]string{"empty.so": "", "half.so": whole[:len(whole)/2], "short.so": whole[:len(whole)-1]})
	h.goIn(t, "my job", "mod", "tidy")
	h.goIn(t, "my job", "build", "-buildmode=plugin", "-o", "../plain.so")
	for file, want := range map[string]string{
		"missing.so":    "missing.so: no such file",
		"my job":        "my job is not a plugin file",
		os.DevNull:      "is not a plugin file",
		"my job/job.go": "my job/job.go is not a Go plugin",
		"empty.so":      "empty.so is not a Go plugin",
		"half.so":       "half.so is not a Go plugin, or is damaged",
		"short.so":      "short.so is not a Go plugin, or is damaged",
		h.binary:        "is a Go program, not a plugin",
		"plain.so":      "plain.so was not built by weir",
	} {
		wantText(t, h.fails(t, "run", file, "Job"), want)
	}
}

func TestLoadFindsTheEntryOrSaysWhatIsWanted(t *testing.T) {
	h := newHost(t, "")
	h.write(t, map[string]string{"job/go.mod": jobModule, "job/job.go": jobSource("1") + `
var Variable = func(keygroups.Space) { fmt.Print(2) }
var Unset func(keygroups.Space)
var Number int
func Bare() {}
`})
	h.prints(t, "job", "1")
	if got, _ := h.ok(t, "run", "job.so", "Variable"); got != "2" {
		t.Errorf("Variable printed %q", got)
	}
	for entry, want := range map[string]string{
		"Other":  `no entry "Other"`,
		"Unset":  `"Unset" is nil`,
		"Number": `"Number" has the type int`,
		"Bare":   `"Bare" has the type func()`,
	} {
		wantText(t, h.fails(t, "run", "job.so", entry), want, "func "+entry+"(j keygroups.Space)")
	}
	wantText(t, h.fails(t, "run", "job.so", "job"), `"job" is not exported`)
}
