package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func get(path, etag string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, path, nil)
	reply := httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(reply, request)
	return reply
}

func eachFile(t *testing.T, visit func(name string)) {
	t.Helper()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryFileIsServedWithItsTypeThePolicyAndATag(t *testing.T) {
	eachFile(t, func(name string) {
		path := "/" + strings.TrimSuffix(name, "index.html")
		reply := get(path, "")
		h := reply.Header()
		if reply.Code != http.StatusOK || h.Get("Content-Type") == "" || h.Get("X-Content-Type-Options") != "nosniff" ||
			!strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d %v", path, reply.Code, h)
		}
		if same, other := get(path, h.Get("ETag")).Code, get(path, `"old"`).Code; same != http.StatusNotModified || other != http.StatusOK {
			t.Errorf("%s: %d for its own tag, and %d for another", path, same, other)
		}
	})
}

func TestFoldersAndOtherPathsAreNotFound(t *testing.T) {
	for _, path := range []string{"/assets/", "/assets/vendor", "/assets/none.js", "/index.html", "/dashboard.go"} {
		if code := get(path, "").Code; code != http.StatusNotFound {
			t.Errorf("%s: %d", path, code)
		}
	}
}

func TestNoScriptOfOursTurnsTextIntoMarkup(t *testing.T) {
	parses := regexp.MustCompile(`(?i)(inner|outer|adjacent)HTML|document\.write|DOMParser|srcdoc`)
	eachFile(t, func(name string) {
		if found := parses.Find(get("/"+name, "").Body.Bytes()); found != nil && !strings.Contains(name, "/vendor/") {
			t.Errorf("%s uses %s", name, found)
		}
	})
}
