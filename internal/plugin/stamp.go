package plugin

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
)

// A stamp is what Check must know about a plugin that Go's build info does not say.
//
// It is stored as build tags that no file uses. Unlike -ldflags, tags are recorded in the build info even under
// -trimpath, and unused ones cause no package to be compiled again.
type stamp struct {
	dir      string            // the job's folder, for the command that rebuilds it
	paths    string            // digest of the file name prefixes that the host recorded
	packages map[string]string // digest of each of weir's packages that the plugin links
}

const stampTag = "weir."

func (id identity) pathsDigest() string {
	return shortHash(id.root + "\x00" + id.modCache)
}

func shortHash(s string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s)))
}

func (s stamp) tags() []string {
	tags := []string{stampTag + "dir." + hex.EncodeToString([]byte(s.dir)), stampTag + "paths." + s.paths}
	for dir, digest := range s.packages {
		tags = append(tags, stampTag+"package."+digest+"."+strings.ReplaceAll(dir, "/", "."))
	}
	slices.Sort(tags)
	return tags
}

// readStamp splits a binary's build tags into its stamp and its real tags.
func readStamp(info *debug.BuildInfo) (s stamp, tags []string) {
	s.packages = map[string]string{}
	for _, tag := range strings.FieldsFunc(setting(info, "-tags"), func(r rune) bool { return r == ',' }) {
		rest, ok := strings.CutPrefix(tag, stampTag)
		if !ok {
			tags = append(tags, tag)
			continue
		}
		switch kind, value, _ := strings.Cut(rest, "."); kind {
		case "dir":
			if dir, err := hex.DecodeString(value); err == nil {
				s.dir = string(dir)
			}
		case "paths":
			s.paths = value
		case "package":
			digest, dir, _ := strings.Cut(value, ".")
			s.packages[strings.ReplaceAll(dir, ".", "/")] = digest
		}
	}
	return s, tags
}
