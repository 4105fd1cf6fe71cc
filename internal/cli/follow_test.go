package cli

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/jobstore"
	"github.com/weir-io/weir/internal/logs"
)

func way(t *testing.T, handle http.HandlerFunc) *api.Remote {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	remote, err := api.Dial(server.URL, jobstore.Home(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	return remote
}

func TestFollowingTurnsToAnotherNodeAndSurvivesALostAnswer(t *testing.T) {
	dead := way(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	var stops atomic.Int32
	live := way(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet && stops.Load() < 2:
			_ = json.NewEncoder(w).Encode(job.Status{State: job.Restarting})
		case r.Method == http.MethodGet:
			_ = json.NewEncoder(w).Encode(job.Status{State: job.Finished, Savepoint: "the stop's"})
		case stops.Add(1) == 1:
			w.WriteHeader(http.StatusConflict)
			_ = json.NewEncoder(w).Encode(api.FailureOf(fault.WrongState.Wrap(errors.New("it is restarting"))))
		default:
			panic(http.ErrAbortHandler)
		}
	})
	if path, err := attend(follow("id", []*api.Remote{dead, live}, &startLog{}, stderr.Show), make(chan os.Signal), true); err != nil || path != "the stop's" {
		t.Fatalf("got %q, %v", path, err)
	}
}

func TestFollowingEndsAsTheJobDoes(t *testing.T) {
	for state, says := range map[job.State]string{job.Finished: "", job.Canceled: "cancelled", job.Failed: "failed: the cause", job.Suspended: "weir upgrade"} {
		ended := way(t, func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(job.Status{State: state, Error: "the cause"})
		})
		if _, err := attend(follow("id", []*api.Remote{ended}, &startLog{}, stderr.Show), nil, false); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", state, err)
		}
	}
}

func TestFollowingShowsTheLogOnceAndToItsEnd(t *testing.T) {
	said := func(texts ...string) (entries []logs.Entry) {
		for _, text := range texts {
			entries = append(entries, logs.FromText(text))
		}
		return entries
	}
	pages := map[string]logs.Page{
		"a": {Entries: said("starting", "warning: two\nlines", "printed"), Next: "b"},
		"b": {Entries: said("starting", "job id failed: the cause"), Next: "c"},
		"c": {Next: "c"},
	}
	server := way(t, func(w http.ResponseWriter, r *http.Request) {
		if after := r.URL.Query().Get("after"); after != "" {
			_ = json.NewEncoder(w).Encode(pages[after])
		} else {
			_ = json.NewEncoder(w).Encode(job.Status{ID: "id", State: job.Failed, Ended: time.Now()})
		}
	})
	var shown []string
	start := &startLog{after: "a", told: map[string]int{"starting": 1, "warning: two": 1, "lines": 1}}
	_, err := attend(follow("id", []*api.Remote{server}, start, func(e logs.Entry) { shown = append(shown, e.Text()) }), nil, false)
	if got := strings.Join(shown, ", "); err == nil || got != "printed, starting" {
		t.Fatalf("it showed %q, and ended with %v", got, err)
	}
}
