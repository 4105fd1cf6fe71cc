package plugin

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestWeirEmbedsAllThatJobsImport(t *testing.T) {
	project := testHost{dir: "../.."}
	read(t, project.dir, "main.go") // go test reuses a result until a file that the test itself opened changes
	embedded := strings.Fields(project.goIn(t, ".", "list", "-f", `{{join .EmbedFiles " "}}`, "."))
	const files = `{{if and .Module .Module.Main}}{{$p := .ImportPath}}` +
		`{{range .GoFiles}}{{$p}}/{{.}} {{end}}{{range .SFiles}}{{$p}}/{{.}} {{end}}{{range .EmbedFiles}}{{$p}}/{{.}} {{end}}{{end}}`
	for _, file := range strings.Fields(project.goIn(t, ".", "list", "-deps", "-f", files, "./jobs/...")) {
		file = strings.TrimPrefix(file, weirModule+"/")
		for dir := filepath.Dir(file); dir != "."; dir = filepath.Dir(dir) {
			_, _ = os.ReadDir(filepath.Join(project.dir, dir))
		}
		if !slices.Contains(embedded, file) {
			t.Errorf("jobs need %s, but the go:embed lines of weir's main package leave it out", file)
		}
	}
}

func toySource() fstest.MapFS {
	return fstest.MapFS{
		"go.mod":             {Data: []byte("module " + weirModule + "\ngo 1.26.0\nrequire example.com/dep v1.0.0\n")},
		"go.sum":             {},
		"jobs/jobs.go":       {Data: []byte("package jobs")},
		"jobs/files/read.go": {Data: []byte("package files")},
	}
}

func TestAPackagesDigestFollowsOnlyWhatIsCompiled(t *testing.T) {
	digest := func(source fstest.MapFS) string {
		tree, err := readTree(source)
		if err != nil {
			t.Fatal(err)
		}
		return tree.packageDigest("jobs")
	}
	for _, c := range []struct {
		name, text string
		changes    bool
	}{
		{"jobs/jobs.go", "package jobs // a comment", true},
		{"jobs/more.go", "package jobs", true},
		{"go.mod", "module m\ngo 1.27.0\n", true},
		{"go.mod", "module m\ngo 1.26.3\nrequire example.com/dep v1.1.0\n", false},
		{"jobs/jobs_test.go", "package jobs", false},
		{"jobs/testdata/x.go", "package x", false},
		{"jobs/files/read.go", "package files // a comment", false},
	} {
		source := toySource()
		source[c.name] = &fstest.MapFile{Data: []byte(c.text)}
		if changed := digest(source) != digest(toySource()); changed != c.changes {
			t.Errorf("%s = %q: the digest changed: %t, want %t", c.name, c.text, changed, c.changes)
		}
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	host := NewHost(toySource(), t.TempDir())
	for _, name := range []string{"go.mod", "go.sum", ".gitignore", "job.go", "job_test.go", copyDir} {
		dir := t.TempDir()
		writeFiles(t, dir, map[string]string{name: "mine"})
		err := host.Init(dir)
		if err == nil {
			t.Fatalf("Init succeeded over %s", name)
		}
		wantText(t, err.Error(), "already has "+name)
		if entries, _ := os.ReadDir(dir); len(entries) != 1 || read(t, dir, name) != "mine" {
			t.Errorf("a refused Init changed the folder, which holds %v", entries)
		}
	}
}

func TestInitNamesTheModuleAfterAnyFolder(t *testing.T) {
	names := map[string]string{
		"clicks": "clicks", "My Job (2)": "my-job-2", "log": "log", "задача": "job", "v1": "job", "vendor": "job", "aux": "job",
	}
	for _, folder := range slices.Sorted(maps.Keys(names)) {
		dir := filepath.Join(t.TempDir(), "new", folder)
		if err := NewHost(toySource(), t.TempDir()).Init(dir); err != nil {
			t.Fatal(err)
		}
		m, err := readModule(dir)
		if err != nil {
			t.Fatal(err)
		}
		if want := "example.com/" + names[folder]; m.path() != want {
			t.Errorf("%s: got the module %s, want %s", folder, m.path(), want)
		}
	}
}
