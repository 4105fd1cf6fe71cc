package api

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/jobstore"
)

func TestServersThatStartTogetherGenerateOneToken(t *testing.T) {
	file := filepath.Join(t.TempDir(), "home", "token")
	got := make([]string, 16)
	var servers sync.WaitGroup
	for i := range got {
		servers.Go(func() {
			var err error
			if got[i], err = generatedToken(file); err != nil {
				t.Error(err)
			}
		})
	}
	servers.Wait()
	if len(slices.Compact(got)) != 1 || len(got[0]) < 26 {
		t.Errorf("the tokens are %q", got)
	}
	entries, _ := os.ReadDir(filepath.Dir(file))
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 || len(entries) != 1 {
		t.Errorf("the home holds %v, and the token's file is %v: %v", entries, info, err)
	}
}

func TestUnfitTokensAreRefusedWithoutBeingRepeated(t *testing.T) {
	for _, c := range [][3]string{
		{"secret\nmore", "", "WEIR_TOKEN must be"},
		{strings.Repeat("secret", 1000), "", "at most 4096"},
		{"fine", "secreté", "WEIR_READ_TOKEN must be"},
		{"secret", "secret", "the same as the full token"},
	} {
		t.Setenv(tokenVariable, c[0])
		t.Setenv(readTokenVariable, c[1])
		if _, _, err := serverTokens(jobstore.Home(t.TempDir())); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want %q, got %v", c[2], err)
		}
	}
}

// The two tests of addresses open no socket.

func TestHomeTokenStaysOnThisMachine(t *testing.T) {
	for address, want := range map[string]fault.Code{
		"127.0.0.1:1": fault.Other, "[::1]:1": fault.Other, "203.0.113.7:1": fault.Unauthorized, "[2001:db8::7]:1": fault.Unauthorized,
	} {
		if err := onlyThisMachine("tcp", address, nil); fault.CodeOf(err) != want || want == fault.Other && err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestPlainHTTPBeyondLoopbackNeedsAFlag(t *testing.T) {
	for e, says := range map[Endpoint]string{
		{Address: "127.0.0.1:1"}:                     "",
		{Address: "[::1]:1"}:                         "",
		{Address: ":1"}:                              "--insecure",
		{Address: "0.0.0.0:1"}:                       "--insecure",
		{Address: "203.0.113.7:1"}:                   "--insecure",
		{Address: ":1", Insecure: true}:              "",
		{Address: ":1", CertFile: "c", KeyFile: "k"}: "",
		{Address: ":1", CertFile: "c"}:               "go together",
		{Address: "8081"}:                            "HOST:PORT",
		{Address: "127.0.0.1:"}:                      "HOST:PORT",
		{Address: "127.0.0.1:99999"}:                 "invalid port",
	} {
		if _, err := e.resolve(); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: want %q, got %v", e, says, err)
		}
	}
}
