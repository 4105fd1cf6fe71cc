package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"google.golang.org/protobuf/reflect/protoreflect"
	"sigs.k8s.io/yaml"

	"github.com/weir-io/weir/bench"
	"github.com/weir-io/weir/internal/wire"
)

var recordPromises = flag.Bool("record", false, "add what is new to the lists in testdata/promised, and take out what the changelog retires")

func init() { maps.Copy(testJobs, bench.Jobs()) }

// checkPromised holds what weir has now against a list in testdata/promised, which has one fact on each line.
func checkPromised(name string, now []string) error {
	changelog, err := os.ReadFile("../../CHANGELOG.md")
	if err != nil {
		return err
	}
	return updatePromises(filepath.Join("testdata", "promised", name+".txt"), now, string(changelog), *recordPromises)
}

// updatePromises fails if the list in a file is out of date, unless it may record the change.
func updatePromises(file string, now []string, changelog string, record bool) error {
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now = slices.Compact(slices.Sorted(slices.Values(now)))
	gone, added := comparePromises(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), now)
	broken := slices.DeleteFunc(slices.Clone(gone), func(line string) bool { return strings.Contains(changelog, "`"+line+"`") })
	switch {
	case len(broken) > 0:
		return fmt.Errorf("%s promises these, which are gone or have changed, and which CHANGELOG.md does not name in backquotes:\n\t%s\nand lacks these:\n\t%s",
			file, strings.Join(broken, "\n\t"), strings.Join(added, "\n\t"))
	case len(gone)+len(added) == 0:
		return nil
	case record:
		return os.WriteFile(file, []byte(strings.Join(now, "\n")+"\n"), 0o666)
	}
	return fmt.Errorf("these are new or retired; if that is to stay for ever, \"make promises\" records it in %s:\n\t%s", file, strings.Join(slices.Concat(added, gone), "\n\t"))
}

func TestAPromiseIsRetiredOnlyWhenTheChangelogNamesIt(t *testing.T) {
	u := newParallelUser(t)
	const before = "weir run --kept\nweir run --old\n"
	for changelog, want := range map[string]string{
		"":                            before,
		"`weir run --older` is gone.": before,
		"`weir run --old` is gone.":   "weir run --kept\n",
	} {
		u.write("list", before)
		if updatePromises(u.path("list"), []string{"weir run --kept"}, changelog, false) == nil {
			t.Errorf("with the changelog %q, a list that is out of date passes", changelog)
		}
		err := updatePromises(u.path("list"), []string{"weir run --kept"}, changelog, true)
		if got := u.contentOf("list"); got != want || (err == nil) == (want == before) {
			t.Errorf("with the changelog %q, the list became %q, and the error is %v", changelog, got, err)
		}
	}
}

func comparePromises(promised, now []string) (broken, added []string) {
	lacking := func(all, others []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(others, line) })
	}
	return lacking(promised, now), lacking(now, promised)
}

func mustKeepPromises(t *testing.T, name string, now []string) {
	t.Helper()
	if err := checkPromised(name, now); err != nil {
		t.Error(err)
	}
}

// The other tests of the API hold the server to docs/openapi.yaml. This one holds that file to its past.
func TestPromisedRoutes(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docs/openapi.yaml")
	var document map[string]any
	if err := cmp.Or(err, yaml.Unmarshal(text, &document)); err != nil {
		t.Fatal(err)
	}
	l := &routeList{document: document}
	for path, item := range l.object(document["paths"]) {
		for method, o := range l.object(item) {
			if method != "parameters" {
				l.addOperation(strings.ToUpper(method)+" "+path, l.object(o), elements(l.object(item)["parameters"]))
			}
		}
	}
	mustKeepPromises(t, "routes", l.lines)
}

type routeList struct {
	document map[string]any
	lines    []string
	named    []string // the components that have been listed
}

func elements(value any) []any {
	all, _ := value.([]any)
	return all
}

func (l *routeList) add(words ...any) {
	l.lines = append(l.lines, strings.TrimSpace(fmt.Sprintln(words...)))
}

// object follows a reference.
func (l *routeList) object(value any) map[string]any {
	o, _ := value.(map[string]any)
	if reference, refers := o["$ref"].(string); refers {
		o = l.document
		for _, step := range strings.Split(reference, "/")[1:] {
			o = l.object(o[step])
		}
	}
	return o
}

func (l *routeList) addOperation(route string, o map[string]any, shared []any) {
	l.add(route)
	for _, parameter := range slices.Concat(shared, elements(o["parameters"])) {
		if p := l.object(parameter); p["in"] != "path" {
			l.addSchema(fmt.Sprint(route, " ", p["in"], " ", p["name"]), p["schema"])
		}
	}
	for media, body := range l.object(l.object(o["requestBody"])["content"]) {
		l.addSchema(route+" takes "+media+" ", l.object(body)["schema"])
		l.add(route, "takes", media, "and needs", elements(l.object(l.object(body)["schema"])["required"]))
	}
	for status, response := range l.object(o["responses"]) {
		l.add(route, "answers", status)
		for media, body := range l.object(l.object(response)["content"]) {
			l.addSchema(route+" answers "+status+" "+media+" ", l.object(body)["schema"])
		}
	}
}

// addSchema lists an object that has a name once, under that.
func (l *routeList) addSchema(at string, value any) {
	written, _ := value.(map[string]any)
	schema := l.object(value)
	if reference, refers := written["$ref"].(string); refers && schema["properties"] != nil {
		name := filepath.Base(reference)
		l.add(strings.TrimSpace(at), "is", name)
		if slices.Contains(l.named, name) {
			return
		}
		at = name
		l.named = append(l.named, name)
	}
	if kind := schema["type"]; kind != nil {
		l.add(strings.TrimSpace(at), kind)
	}
	for _, value := range append(slices.Clone(elements(schema["enum"])), schema["const"]) {
		if value != nil {
			l.add(at, "may be", value)
		}
	}
	for _, name := range elements(schema["required"]) {
		l.add(fmt.Sprint(at, ".", name), "is always there")
	}
	for name, field := range l.object(schema["properties"]) {
		l.addSchema(at+"."+name, field)
	}
	for _, choice := range elements(schema["anyOf"]) {
		l.addSchema(at, choice)
	}
	for keyword, suffix := range map[string]string{"items": "[]", "additionalProperties": ".*"} {
		if schema[keyword] != nil {
			l.addSchema(at+suffix, schema[keyword])
		}
	}
}

// The released sets cannot give every field of these messages a value.
func TestPromisedFieldsOfStoredMessages(t *testing.T) {
	t.Parallel()
	var lines []string
	var list func(protoreflect.MessageDescriptors)
	list = func(messages protoreflect.MessageDescriptors) {
		for i := range messages.Len() {
			m := messages.Get(i)
			for i := range m.Fields().Len() {
				f := m.Fields().Get(i)
				lines = append(lines, fmt.Sprint(f.FullName(), " = ", f.Number(), ", ", f.Cardinality(), " ", f.Kind()))
				for i := 0; f.Enum() != nil && i < f.Enum().Values().Len(); i++ {
					lines = append(lines, fmt.Sprint(f.Enum().Values().Get(i).FullName(), " = ", f.Enum().Values().Get(i).Number()))
				}
			}
			list(m.Messages())
		}
	}
	list(new(wire.Metadata).ProtoReflect().Descriptor().ParentFile().Messages())
	mustKeepPromises(t, "stored", lines)
}

type scriptCommand = func(*testscript.TestScript, bool, []string)

// promiseCommands are those with which a script notes facts, and holds them against a list:
//
//	flags [COMMAND...]  note the flags in that help, and those of the commands that it lists
//	shape LABEL...      note the fields of each JSON value in the last stdout, and their types
//	cluster             start a node, which the later commands go to
//	metrics             note that node's metrics with their types and labels, and the names of those in the manual
//	promised NAME       what was noted since the last time is just what testdata/promised/NAME.txt lists
func promiseCommands(weir func(*testscript.TestScript, []string) outcome) map[string]scriptCommand {
	var noted []string // only one script uses these commands
	var server *apiServer
	var flags scriptCommand
	flags = func(ts *testscript.TestScript, _ bool, command []string) {
		help := weir(ts, append(slices.Clone(command), "--help")).stdout
		name := strings.Join(append([]string{"weir"}, command...), " ")
		noted = append(noted, name)
		if help == "" {
			ts.Fatalf("%s has no help", name)
		}
		for _, line := range flagsInHelp.FindAllStringSubmatch(help, -1) {
			spellings, _, _ := strings.Cut(line[1], " [ ")
			for spelling := range strings.SplitSeq(spellings, ", ") {
				noted = append(noted, name+" "+valueOfFlag.ReplaceAllString(spelling, " VALUE"))
			}
		}
		_, listed, _ := strings.Cut(help, "COMMANDS:\n")
		listed, _, _ = strings.Cut(listed, "OPTIONS:\n")
		for _, sub := range commandsInHelp.FindAllStringSubmatch(listed, -1) {
			flags(ts, false, append(slices.Clone(command), sub[1]))
		}
	}
	return map[string]scriptCommand{
		"flags": flags,
		"shape": func(ts *testscript.TestScript, _ bool, label []string) {
			values := ts.Value(userKey{}).(*user).jsonValues(ts.ReadFile("stdout"))
			if len(values) == 0 {
				ts.Fatalf("stdout holds no JSON")
			}
			for _, value := range values {
				noted = append(noted, shapeOf(strings.Join(label, " ")+": ", value)...)
			}
		},
		"cluster": func(ts *testscript.TestScript, _ bool, _ []string) {
			u := ts.Value(userKey{}).(*user)
			f := u.newFleet("node", "storage", 1)
			local := u.env
			u.env, server = f.env, &apiServer{u: u, url: "http://" + f.members[0].address, token: clusterToken}
			ts.Defer(func() { u.env = local })
		},
		"metrics": func(ts *testscript.TestScript, _ bool, _ []string) {
			manual, err := os.ReadFile("../../docs/monitoring.md")
			ts.Check(err)
			noted = slices.Concat(noted, metricName.FindAllString(string(manual), -1), metricsIn(server.ask("GET /metrics", "", http.StatusOK).body))
		},
		"promised": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(checkPromised(args[0], noted))
			noted = nil
		},
	}
}

var (
	flagsInHelp    = regexp.MustCompile(`(?m)^ {2,3}(--?\w.*?)(?:  |$)`)
	valueOfFlag    = regexp.MustCompile(` .*`)
	commandsInHelp = regexp.MustCompile(`(?m)^ +([a-z]+)  `)
	sampleOrType   = regexp.MustCompile(`(?m)^# TYPE (.*)|^(\w+)\{(.*)\}`)
	labelOfSample  = regexp.MustCompile(`(\w+)="`)
)

func metricsIn(scrape string) (lines []string) {
	for _, match := range sampleOrType.FindAllStringSubmatch(scrape, -1) {
		if match[1] != "" {
			lines = append(lines, match[1])
		}
		for _, label := range labelOfSample.FindAllStringSubmatch(match[3], -1) {
			lines = append(lines, match[2]+" by "+label[1])
		}
	}
	return lines
}

func shapeOf(at string, value any) (lines []string) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			lines = append(lines, shapeOf(at+"."+name, field)...)
		}
	case []any:
		for _, element := range value {
			lines = append(lines, shapeOf(at+"[]", element)...)
		}
		return append(lines, at+" array")
	case json.Number:
		return []string{at + " number"}
	case nil:
		return []string{at + " null"}
	default:
		return []string{fmt.Sprintf("%s %T", at, value)}
	}
	return lines
}
