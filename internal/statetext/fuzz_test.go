package statetext

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir-io/weir/internal/fuzztest"
	"github.com/weir-io/weir/savepoint"
)

// Each subtask's run is a synced file, so a valid input with very many would be slow.
var manyGroups = regexp.MustCompile(`"key_groups"\D*\d{3}`)

// FuzzImport puts a text in the place of one line of the sample, or of all. What is accepted must export, and come back the same.
func FuzzImport(f *testing.F) {
	lines := strings.SplitAfter(sample, "\n")
	for i, line := range lines {
		f.Add(uint8(i), line)
	}
	f.Add(uint8(len(lines)), sample)
	f.Fuzz(func(t *testing.T, at uint8, text string) {
		fuzztest.Bound(t, text, sample)
		if int(at) < len(lines) {
			text = strings.Join(lines[:at], "") + text + strings.Join(lines[at+1:], "")
		}
		if manyGroups.MatchString(text) {
			return
		}
		s, _, err := tryImport(t, text, true)
		if err != nil {
			return
		}
		first := exported(t, s, Filter{})
		mustEqual(t, exported(t, imported(t, first), Filter{}), first)
	})
}

// FuzzExport shows and compares a snapshot whose metadata has been changed, and given the right checksum.
func FuzzExport(f *testing.F) {
	const envelope, checksum = 12, 4
	sound := imported(f, sample)
	changed := imported(f, sample).Folder
	file := filepath.Join(changed.String(), "_metadata")
	original, err := os.ReadFile(file)
	check(f, err)
	f.Add(original[envelope : len(original)-checksum])
	scratch := f.TempDir()
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	f.Fuzz(func(t *testing.T, message []byte) {
		fuzztest.Bound(t, message)
		content := append(bytes.Clone(original[:envelope]), message...)
		check(t, os.WriteFile(file, binary.LittleEndian.AppendUint32(content, crc32.Checksum(content, castagnoli)), 0o666))
		s, err := savepoint.Open(t.Context(), changed)
		if err != nil {
			return
		}
		_ = Export(t.Context(), io.Discard, s, Filter{})
		_ = Export(t.Context(), io.Discard, s, Filter{Keys: []string{"ann", "12"}})
		_, _ = Diff(t.Context(), io.Discard, sound, s, Filter{}, scratch)
		var differences bytes.Buffer
		if _, err := Diff(t.Context(), &differences, s, s, Filter{}, scratch); err == nil && differences.Len() > 0 {
			t.Fatalf("it differs from itself: %s", &differences)
		}
	})
}
