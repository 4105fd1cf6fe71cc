package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestCachedFollowsEveryChangeAndKeepsEarlierFiles(t *testing.T) {
	h := newHost(t, "")
	h.write(t, libraryJob("tint.Err(nil)"))
	first, _ := h.ok(t, "cached", "job")
	again, log := h.ok(t, "cached", "job")
	if again != first || log != "" {
		t.Errorf("with no change: got %s and the log %q, want %s and none", again, log, first)
	}

	h.write(t, libraryJob("struct{ Key string }{tint.Err(nil).Key + `!`}")) // outside the job's folder
	second, _ := h.ok(t, "cached", "job")
	for file, want := range map[string]string{first: "err", second: "err!"} {
		if got, _ := h.ok(t, "run", file, "Job"); got != want {
			t.Errorf("%s printed %q, want %q", file, got, want)
		}
	}
}

func TestSeveralWeirsFillOneCacheAtOnce(t *testing.T) {
	h := newHost(t, "")
	h = h.with("CACHE=" + filepath.Join(h.dir, "cache"))
	h.write(t, simpleJob)
	files := make([]string, 3)
	var group sync.WaitGroup
	for i := range files {
		group.Go(func() {
			file, log, err := h.exec(h.binary, "cached", "my job")
			files[i] = file
			if err != nil {
				t.Errorf("%v\n%s", err, log)
			}
		})
	}
	group.Wait()
	for _, file := range files {
		if got, _ := h.ok(t, "run", file, "Job"); got != "128" {
			t.Errorf("%s printed %q", file, got)
		}
	}
}

func TestADamagedCacheIsMended(t *testing.T) {
	h := newHost(t, "")
	h = h.with("CACHE=" + filepath.Join(h.dir, "cache"))
	h.write(t, simpleJob)
	file, _ := h.ok(t, "cached", "my job")
	whole := read(t, file)
	damaged, _ := filepath.Glob(filepath.Join(h.dir, "cache/source/*/keygroups/*.go"))
	if len(damaged) == 0 {
		t.Fatal("the cache holds no source")
	}
	for _, name := range append(damaged, file) {
		if err := os.Remove(name); err != nil {
			t.Fatal(err)
		}
	}
	writeFiles(t, "", map[string]string{file: whole[:len(whole)/2]})
	h.prints(t, "my job", "128")
}

func TestPruningKeepsTheNewestAndWhatMayBeInUse(t *testing.T) {
	for _, c := range []struct{ recent, want int }{{2, keptPlugins}, {keptPlugins + 3, keptPlugins + 3}} {
		cache, err := openCache(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for i := range 2 * keptPlugins {
			age := time.Duration(i) * time.Second
			if i >= c.recent {
				age += 2 * grace
			}
			names = append(names, fmt.Sprint(i))
			for _, subfolder := range []string{"plugins", "scratch"} {
				writeFiles(t, cache.path(subfolder, ""), map[string]string{names[i]: ""})
				if err := os.Chtimes(cache.path(subfolder, names[i]), time.Time{}, time.Now().Add(-age)); err != nil {
					t.Fatal(err)
				}
			}
		}
		cache.prune()
		for subfolder, want := range map[string][]string{"plugins": names[:c.want], "scratch": names[:c.recent]} {
			var got []string
			for _, entry := range cache.newestFirst(subfolder) {
				got = append(got, entry.Name())
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s holds %v, want %v", subfolder, got, want)
			}
		}
	}
}
