package overlay

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachPlantStillFitsWeir(t *testing.T) {
	for _, plant := range Plants() {
		if _, err := edited(t.Context(), plant); err != nil {
			t.Error(err)
		}
	}
}

func TestAnAnchorMustOccurOnce(t *testing.T) {
	for _, anchor := range []string{"no such text", "edit"} {
		err := sources{}.apply(".", []edit{replace("overlay.go", anchor, "")})
		if err == nil || !strings.Contains(err.Error(), "overlay.go") {
			t.Errorf("the anchor %q gave %v, want an error that names the file", anchor, err)
		}
	}
}

func TestTheSeededRuntime(t *testing.T) {
	racer := filepath.Join(t.TempDir(), "racer")
	if err := Build(t.Context(), "./testdata/racer", "", racer); err != nil {
		t.Fatal(err)
	}
	// last returns the lines of the last of the seeds, which all run in one process.
	last := func(seeds ...string) []string {
		out, err := exec.CommandContext(t.Context(), racer, seeds...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		runs := strings.Split(strings.TrimSpace(string(out)), "\n\n")
		return strings.Split(runs[len(runs)-1], "\n")
	}
	alone := last("1")
	chances := len(alone) - 1

	t.Run("repeats a seed, whatever ran before", func(t *testing.T) {
		for i, line := range last("2", "3", "4", "1") {
			if line != alone[i] {
				t.Errorf("alone:\n%s\nafter other seeds:\n%s", alone[i], line)
			}
		}
	})
	t.Run("varies every choice with the seed", func(t *testing.T) {
		for i, line := range last("2")[:chances] {
			if line == alone[i] {
				t.Errorf("two seeds gave %s", line)
			}
		}
	})
	t.Run("freezes, thaws and kills a process", func(t *testing.T) {
		if got, want := alone[chances], "processes [10 10 20 20 20] false"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
