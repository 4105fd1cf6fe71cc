package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const apiToken, apiReadToken = "the-full-token", "the-token-that-reads"

// The tests cancel every job that they find, so they must not inherit the address of somebody's cluster.
func init() {
	if os.Getenv(actAsWeir) == "" {
		_ = os.Unsetenv("WEIR_ADDRESS")
	}
}

// apiServer is a weir that listens on TCP, and a client that holds each of its replies against the OpenAPI file.
type apiServer struct {
	u          *user
	url, token string
	// id is that of the job, if the server is a "weir run".
	id string
}

var apiAnnouncement = regexp.MustCompile(`serving the API at (\S+),`)

func (u *user) useAPITokens() {
	u.env = append(u.env, "WEIR_TOKEN="+apiToken, "WEIR_READ_TOKEN="+apiReadToken)
}

// serveFeed is feed.follow for a job that listens.
func (f *feed) serveFeed(flagsAndJob string) *apiServer {
	f.u.t.Helper()
	o := f.u.try(argv("run -d --listen 127.0.0.1:0 " + flagsAndJob + " --input events --output out --follow")...)
	id := f.u.mustSucceed(o, "serving the API at")
	f.u.awaitRecords(id, f.portion)
	return &apiServer{u: f.u, url: apiAnnouncement.FindStringSubmatch(o.stderr)[1], token: apiToken, id: id}
}

func (s apiServer) withToken(token string) *apiServer {
	s.token = token
	return &s
}

// request takes "METHOD /path", in which ID stands for the job's.
func (s *apiServer) request(line string, body io.Reader) *http.Request {
	s.u.t.Helper()
	method, path, _ := strings.Cut(strings.Replace(line, "/ID", "/"+s.id, 1), " ")
	request, err := http.NewRequestWithContext(s.u.t.Context(), method, s.url+path, body)
	s.u.check(err)
	request.Close = true
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	return request
}

type apiReply struct {
	s      *apiServer
	status int
	body   string
}

func (s *apiServer) send(request *http.Request) apiReply {
	s.u.t.Helper()
	response, err := (&http.Client{Timeout: patience}).Do(request)
	s.u.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.u.check(err)
	if err := openAPI(s.u.t).checkExchange(request, response, body); err != nil {
		s.u.t.Fatalf("%s %s answered %d %s\n%v", request.Method, request.URL.Path, response.StatusCode, body, err)
	}
	if bytes.Contains(body, []byte(apiToken)) || bytes.Contains(body, []byte(apiReadToken)) {
		s.u.t.Fatalf("a reply holds a token: %s", body)
	}
	return apiReply{s, response.StatusCode, string(body)}
}

// ask sends a request that must get a status, and a reply with all of the given texts.
func (s *apiServer) ask(line, body string, status int, says ...string) apiReply {
	s.u.t.Helper()
	return s.send(s.request(line, strings.NewReader(body))).must(line+" "+body, status, says...)
}

func (r apiReply) must(what string, status int, says ...string) apiReply {
	r.s.u.t.Helper()
	if r.status != status {
		r.s.u.t.Fatalf("%.200s: got %d %s, want %d", what, r.status, r.body, status)
	}
	for _, text := range says {
		if !strings.Contains(r.body, text) {
			r.s.u.t.Fatalf("%.200s: the reply lacks %s:\n%s", what, text, r.body)
		}
	}
	return r
}

// at returns the value at a path of field names and indexes, as text.
func (r apiReply) at(path ...string) string {
	r.s.u.t.Helper()
	value := json.RawMessage(r.body)
	for _, name := range path {
		var fields map[string]json.RawMessage
		var items []json.RawMessage
		if json.Unmarshal(value, &fields) != nil && json.Unmarshal(value, &items) == nil {
			fields = map[string]json.RawMessage{}
			for i, item := range items {
				fields[fmt.Sprint(i)] = item
			}
		}
		if value = fields[name]; value == nil {
			r.s.u.t.Fatalf("there is no %q in %s", path, r.body)
		}
	}
	text := string(value)
	_ = json.Unmarshal(value, &text)
	return text
}

// awaitTrigger polls the operation that a reply announced, as Flink's client does.
func (r apiReply) awaitTrigger(under string) (done apiReply) {
	r.s.u.t.Helper()
	eventually(r.s.u.t, "an operation to complete", func() bool {
		done = r.s.ask("GET "+under+"/"+r.at("request-id"), "{}", http.StatusOK)
		return done.at("status", "id") == "COMPLETED"
	})
	return done
}

// eachAPIRoute visits every route and alias, with well-formed values in its path.
func eachAPIRoute(t testing.TB, visit func(pattern, line string)) {
	values := strings.NewReplacer("{job}", "ID", "{hash}", strings.Repeat("0", 64), "{trigger}", strings.Repeat("0", 32), "{node}", "n", "{kind}", "heap")
	for _, pattern := range slices.Sorted(maps.Keys(openAPI(t).operations)) {
		visit(pattern, values.Replace(pattern))
		if !strings.Contains(pattern, " /v1/") && !strings.HasSuffix(pattern, "z") && pattern != "GET /metrics" {
			visit(pattern, strings.Replace(values.Replace(pattern), " ", " /v1", 1))
		}
	}
}
