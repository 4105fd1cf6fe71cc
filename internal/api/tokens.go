package api

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/jobstore"
)

const (
	tokenVariable     = "WEIR_TOKEN"
	readTokenVariable = "WEIR_READ_TOKEN"
	maxTokenBytes     = 4096
)

// access is what a route asks of a client.
type access int

const (
	noToken access = iota
	readToken
	fullToken
)

// tokens are what a TCP listener accepts. Read may be "".
type tokens struct{ full, read string }

// admit lets everyone in if t is nil.
func (t *tokens) admit(r *http.Request, needs access) error {
	if t == nil || needs == noToken {
		return nil
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if given = strings.TrimSpace(given); !strings.EqualFold(scheme, "Bearer") || given == "" {
		return fault.Unauthorized.Wrap(errors.New(`this needs the API token, as the header "Authorization: Bearer TOKEN"; weir's commands take it from ` + tokenVariable))
	}
	switch full, read := same(given, t.full), same(given, t.read); {
	case full, read && needs == readToken:
		return nil
	case read:
		return fault.Forbidden.Wrap(errors.New("this token only reads status, and the request needs the full token"))
	}
	return fault.Unauthorized.Wrap(errors.New("the token is wrong; give the one that the server has in " + tokenVariable + `, or else in the file "token" of its weir home`))
}

// same compares digests, so that its time tells nothing of a token, not even its length.
func same(given, token string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// serverTokens also returns the file that the full token is in, if it is not in the environment.
func serverTokens(home jobstore.Home) (t tokens, file string, err error) {
	if t.read, err = tokenIn(readTokenVariable, os.Getenv(readTokenVariable)); err != nil {
		return t, "", err
	}
	if t.full, err = tokenIn(tokenVariable, os.Getenv(tokenVariable)); err == nil && t.full == "" {
		file = tokenFile(home)
		t.full, err = generatedToken(file)
	}
	if err == nil && t.full == t.read {
		err = usage("%s is the same as the full token, so it would do more than read; choose another", readTokenVariable)
	}
	return t, file, err
}

func tokenFile(home jobstore.Home) string { return filepath.Join(string(home), "token") }

// tokenIn checks that a header can carry the text. Its error names the source and never the token.
func tokenIn(source, text string) (string, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxTokenBytes || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", usage("the token in %s must be at most %d characters of printable ASCII", source, maxTokenBytes)
	}
	return text, nil
}

func storedToken(file string) (string, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	token, err := tokenIn(file, string(content))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty; delete it, and a server will generate a token", file)
	}
	return token, err
}

// generatedToken links a finished file into place, so that servers which start together agree on one.
func generatedToken(file string) (string, error) {
	if token, err := storedToken(file); !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(filepath.Dir(file), ".token")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, rand.Text())
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Link(draft.Name(), file)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("cannot keep a token in the weir home, so set %s: %w", tokenVariable, err)
	}
	return storedToken(file)
}
