package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// userKey finds a script's user.
type userKey struct{}

// TestCommandLine plays the transcripts in testdata/script. Besides testscript's own commands and promiseCommands they have:
//
//	weir ARGS...          run weir, which must exit 0
//	exits STATUS ARGS...  run weir, which must exit so
//	await REGEXP ARGS...  run weir until its stdout matches
//	keep NAME [REGEXP]    set $NAME to the last stdout, or to the first group that matches in it
//	fields NAME...        the last stdout is a JSON object, or an array of them, with these fields
func TestCommandLine(t *testing.T) {
	t.Parallel()
	weir := func(ts *testscript.TestScript, args []string) outcome {
		u := *ts.Value(userKey{}).(*user)
		u.dir, u.env = ts.MkAbs("."), slices.Clone(u.env)
		for _, name := range []string{"WEIR_HOME", "XDG_STATE_HOME", "HOME"} {
			u.env = append(u.env, name+"="+ts.Getenv(name))
		}
		return u.try(args...)
	}
	exits := func(ts *testscript.TestScript, want string, args []string) {
		o := weir(ts, args)
		_, _ = ts.Stdout().Write([]byte(o.stdout))
		_, _ = ts.Stderr().Write([]byte(o.stderr))
		if got := strconv.Itoa(o.status); got != want {
			ts.Fatalf("exit status %s, want %s", got, want)
		}
	}
	commands := map[string]func(*testscript.TestScript, bool, []string){
		"weir":  func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, "0", args) },
		"exits": func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, args[0], args[1:]) },
		"await": func(ts *testscript.TestScript, _ bool, args []string) {
			eventually(ts.Value(userKey{}).(*user).t, args[0], func() bool { return regexp.MustCompile(args[0]).MatchString(weir(ts, args[1:]).stdout) })
		},
		"keep":   keepOutput,
		"fields": checkFields,
	}
	maps.Copy(commands, promiseCommands(weir))
	scripts, _ := filepath.Glob("testdata/script/*.txtar")
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			u := newParallelUser(t)
			u.check(os.Mkdir(u.path("scripts"), 0o777))
			testscript.Run(t, testscript.Params{Files: []string{script}, Cmds: commands, WorkdirRoot: u.path("scripts"), Setup: func(env *testscript.Env) error {
				env.Values[userKey{}] = u
				env.Setenv("WEIR_HOME", u.path("home"))
				return nil
			}})
		})
	}
}

func keepOutput(ts *testscript.TestScript, _ bool, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		match := regexp.MustCompile(args[1]).FindStringSubmatch(value)
		if match == nil {
			ts.Fatalf("stdout does not match %s", args[1])
		}
		value = match[1]
	}
	ts.Setenv(args[0], value)
}

func checkFields(ts *testscript.TestScript, _ bool, names []string) {
	text := ts.ReadFile("stdout")
	if !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	var objects []map[string]json.RawMessage
	ts.Check(json.Unmarshal([]byte(text), &objects))
	if len(objects) == 0 {
		ts.Fatalf("stdout holds no object")
	}
	for _, object := range objects {
		for _, name := range names {
			if object[name] == nil {
				ts.Fatalf("the field %q is missing", name)
			}
		}
	}
}
