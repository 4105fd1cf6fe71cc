package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```$")
	otherCode   = regexp.MustCompile("(?m)^    .*|`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors names a page's headings as GitHub does.
func anchors(page []byte) (names []string) {
	seen := map[string]int{}
	for _, h := range heading.FindAllSubmatch(fencedCode.ReplaceAll(page, nil), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(h[1])), ""), " ", "-")
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

// faultsOfLinks follows relative links from README.md. It reports those that lead nowhere, and the pages of docs that none leads to.
func faultsOfLinks(project fs.FS) (faults []string) {
	pages := []string{"README.md"}
	for i := 0; i < len(pages); i++ {
		text, _ := fs.ReadFile(project, pages[i])
		for _, link := range linkTarget.FindAllSubmatch(otherCode.ReplaceAll(fencedCode.ReplaceAll(text, nil), nil), -1) {
			file, anchor, _ := strings.Cut(string(link[1]), "#")
			target := path.Join(path.Dir(pages[i]), file)
			if strings.Contains(file, "://") {
				continue
			} else if file == "" {
				target = pages[i]
			}
			content, _ := fs.ReadFile(project, target)
			if _, err := fs.Stat(project, target); err != nil || anchor != "" && !slices.Contains(anchors(content), anchor) {
				faults = append(faults, fmt.Sprintf("%s links to %s, which is not there", pages[i], link[1]))
			}
			if path.Ext(target) == ".md" && !slices.Contains(pages, target) {
				pages = append(pages, target)
			}
		}
	}
	_ = fs.WalkDir(project, "docs", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) == ".md" && !slices.Contains(pages, name) {
			faults = append(faults, "no link leads from README.md to "+name)
		}
		return nil
	})
	return faults
}

func TestEveryLinkResolvesAndEveryPageIsLinked(t *testing.T) {
	for _, fault := range faultsOfLinks(os.DirFS("../..")) {
		t.Error(fault)
	}
}

func TestFaultyLinksAreFound(t *testing.T) {
	equal(t, faultsOfLinks(fstest.MapFS{
		"README.md":    {Data: []byte("[a](docs/a.md#flinks-run--d) [b](docs/b.md) [web](https://example.com) `Value[K](name)`")},
		"docs/a.md":    {Data: []byte("## Flink's `run -d`\n```sh\n# comment\n```\n[up](../README.md) [here](#comment)")},
		"docs/lone.md": {},
	}), "README.md links to docs/b.md, which is not there", "docs/a.md links to #comment, which is not there", "no link leads from README.md to docs/lone.md")
}
