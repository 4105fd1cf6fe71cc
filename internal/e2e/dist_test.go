package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/weir-io/weir/internal/stored"
)

// makeDist runs "make dist" in a checkout, and returns the archive.
func (u *user) makeDist(checkout, dist string, variables ...string) string {
	u.t.Helper()
	u.tool(".", "make", append([]string{"-C", checkout, "dist", "DIST=" + u.path(dist)}, variables...)...)
	u.tool(dist, "sha256sum", "--check", "SHA256SUMS")
	archives, _ := filepath.Glob(u.path(dist, "*.tar.gz"))
	if len(archives) != 1 {
		u.t.Fatalf("make dist wrote the archives %q", archives)
	}
	return archives[0]
}

// unpackDist leaves an archive's files read-only in a folder with an awkward name, and returns a link to the executable.
func (u *user) unpackDist(archive string) (folder, weir string) {
	u.t.Helper()
	const place = "it's my software"
	u.check(os.Mkdir(u.path(place), 0o777))
	u.tool(place, "tar", "-xzf", archive)
	folder = filepath.Join(place, strings.TrimSuffix(filepath.Base(archive), ".tar.gz"))
	u.tool(folder, "sha256sum", "--check", "SHA256SUMS")
	u.tool(".", "chmod", "-R", "a-w", place)
	u.t.Cleanup(func() { u.tool(".", "chmod", "-R", "u+w", place) })
	u.check(os.Mkdir(u.path("links"), 0o777))
	u.check(os.Symlink(u.path(folder, "bin", "weir"), u.path("links", "weir")))
	return u.path(folder), u.path("links", "weir")
}

// installsWhatIsPacked has "make install" take an executable that is built already, as it does under sudo.
func installsWhatIsPacked(u *user, project, binary, unpacked string) {
	u.write("stage/opt/my weir/share/doc/weir/docs/outdated.md", "")
	u.tool(".", "make", "-C", project, "install", "SUDO_USER=ann", "BINARY="+binary, "BUILD_FLAGS=-no-build", "DESTDIR="+u.path("stage"), "PREFIX=/opt/my weir")
	u.tool(".", "diff", "-r", "-x", "SHA256SUMS", unpacked, "stage/opt/my weir")
	for shell, file := range map[string]string{"bash": "bash-completion/completions/weir", "zsh": "zsh/site-functions/_weir", "fish": "fish/vendor_completions.d/weir.fish"} {
		if got := u.contentOf("stage/opt/my weir/share/" + file); strings.TrimSpace(got) != u.run("completion", shell) {
			u.t.Errorf("%s holds:\n%s", file, got)
		}
	}
	u.tool(".", "diff", "-r", filepath.Join(project, "docs"), "stage/opt/my weir/share/doc/weir/docs")
}

func namesItsBuild(u *user, version string) {
	executable, err := os.ReadFile(u.weir)
	u.check(err)
	build := fmt.Sprintf("%.8x", sha256.Sum256(executable))
	platform := runtime.GOOS + "/" + runtime.GOARCH
	usual := u.env
	defer func() { u.env = usual }()
	u.env = []string{} // there is no home where packages are built

	var got struct {
		Version, Build, Go, Platform string
		Formats                      map[string]uint32
	}
	u.check(json.Unmarshal([]byte(u.run("version", "--json")), &got))
	if got.Version != version || got.Build != build || got.Go != runtime.Version() || got.Platform != platform || len(got.Formats) != len(stored.Formats()) {
		u.t.Errorf("got %+v, want version %s and build %s", got, version, build)
	}
	text := u.run("--version")
	if !strings.HasPrefix(text, fmt.Sprintf("weir %s\nbuild %s, by %s for %s\n", version, build, runtime.Version(), platform)) {
		u.t.Errorf("it says:\n%s", text)
	}
	for _, f := range stored.Formats() {
		if got.Formats[f.Name] != f.Version || !strings.Contains(text, fmt.Sprint(f.Name, " ", f.Version)) {
			u.t.Errorf("%+v is missing from %v, or from:\n%s", f, got.Formats, text)
		}
	}
}

func needsGoOnlyToBuild(u *user) {
	u.run("init", "job")
	u.run("build", "job")
	u.env = append(slices.Clone(u.env), "PATH="+u.path("nothing"))
	u.mustTotalOneEvent("user-totals")
	u.mustTotalOneEvent("job.so")
	u.mustFail(u.try("run", "./job", "--input", "one.csv"), 1, "needs the go command", runtime.Version(), "weir build")
}
