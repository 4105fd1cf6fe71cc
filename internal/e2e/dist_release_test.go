//go:build dist

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestARelease builds weir from a git URL as a release is built, and uses it once the clones have gone. "make test-dist" runs it.
func TestARelease(t *testing.T) {
	const version = "v0.9.9"
	admin := newUser(t)
	project := projectFolder(t)
	url := admin.commit(project, "weir.git")
	admin.tool("weir.git", "git", "tag", version)
	for _, clone := range []string{"clone", "another clone"} {
		admin.tool(".", "git", "clone", "--quiet", url, clone)
	}
	archive, again := admin.makeDist("clone", "dist"), admin.makeDist("another clone", "dist-again")
	admin.tool(".", "cmp", archive, again)
	admin.tool("clone", "make", "install", "HOME="+admin.dir, "PREFIX=~/.local", "GOCACHE="+admin.goEnv("GOCACHE"), "GOMODCACHE="+admin.goEnv("GOMODCACHE"))
	for _, clone := range []string{"clone", "another clone"} {
		admin.check(os.RemoveAll(admin.path(clone)))
	}
	unpacked, weir := admin.unpackDist(archive)
	admin.tool(".", "diff", "-r", "-x", "SHA256SUMS", unpacked, ".local")
	if !strings.HasPrefix(filepath.Base(archive), "weir-"+version+"-") {
		t.Errorf("the archive is %s", archive)
	}
	if executable := []byte(admin.contentOf(".local/bin/weir")); bytes.Contains(executable, []byte(admin.goEnv("GOMODCACHE"))) {
		t.Error("the executable names this machine's module cache")
	}

	part := admin.partsWith(weir)
	part("names its build", func(u *user) { namesItsBuild(u, version) })
	part("needs Go only to build a job", needsGoOnlyToBuild)
	part("keeps a job's state across an edit", keepsStateAcrossAnEdit)
	part("builds offline with the modules that installed it", func(u *user) { buildsOffline(u, project) })
	part("builds every example as a plugin", func(u *user) { buildsEveryExample(u, project) })
}

func (u *user) goEnv(name string) string { return u.tool(".", "go", "env", name) }

func buildsOffline(u *user, project string) {
	usual := u.tool(".", "go", "env", "GOMODCACHE")
	u.env = append(u.env, "GOMODCACHE="+u.path("modules"), "GOSUMDB=off", "GOPROXY=file://"+usual+"/cache/download")
	defer u.tool(".", "go", "clean", "-modcache")
	u.tool(".", "go", "-C", project, "list", "-deps", ".") // fetches just what `go install` would

	u.env = append(u.env, "GOPROXY=off")
	u.run("init", "job")
	u.mustTotalOneEvent("./job")
}

func buildsEveryExample(u *user, project string) {
	u.writeEvents(1, 50, 5)
	examples, _ := filepath.Glob(filepath.Join(project, "jobs", "examples", "*"))
	examples = slices.DeleteFunc(examples, func(dir string) bool { return filepath.Base(dir) == "internal" })
	if len(examples) == 0 {
		u.t.Fatalf("%s has no examples", project)
	}
	for _, dir := range examples {
		u.run("build", "-o", filepath.Base(dir)+".so", filepath.Join(dir, "plugin"))
	}
	for _, name := range []string{"user-totals", "wordcount"} {
		want := strings.Split(u.run("run", name, "--input", "events"), "\n")
		u.run("run", strings.ReplaceAll(name, "-", "")+".so", "--input", "events", "--output", name+"-out")
		u.mustHaveCommitted(want, name+"-out")
	}
	b := u.newBroker(2)
	b.produceEvents(20)
	u.run("run", "usertotals.so", "--input", b.url("events"), "--output", b.url("out"))
	b.mustHaveCommitted(b.want)
}
