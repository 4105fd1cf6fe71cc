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

	"github.com/weir-io/weir/internal/api"
	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/node"
)

func way(t *testing.T, handle http.HandlerFunc) *api.Remote {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	remote, err := api.Dial(server.URL, node.Home(t.TempDir()))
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
			_ = json.NewEncoder(w).Encode(node.Status{State: node.Restarting})
		case r.Method == http.MethodGet:
			_ = json.NewEncoder(w).Encode(node.Status{State: node.Finished, Savepoint: "the stop's"})
		case stops.Add(1) == 1:
			w.WriteHeader(http.StatusConflict)
			_ = json.NewEncoder(w).Encode(api.FailureOf(fault.WrongState.Wrap(errors.New("it is restarting"))))
		default:
			panic(http.ErrAbortHandler)
		}
	})
	if path, err := attend(follow("id", []*api.Remote{dead, live}), make(chan os.Signal), true); err != nil || path != "the stop's" {
		t.Fatalf("got %q, %v", path, err)
	}
}

func TestFollowingEndsAsTheJobDoes(t *testing.T) {
	for state, says := range map[node.State]string{node.Finished: "", node.Canceled: "cancelled", node.Failed: "failed: the cause", node.Suspended: "weir upgrade"} {
		ended := way(t, func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(node.Status{State: state, Error: "the cause"})
		})
		if _, err := attend(follow("id", []*api.Remote{ended}), nil, false); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", state, err)
		}
	}
}

func TestNodesSaysWhyTheClusterCannotLoseOne(t *testing.T) {
	voter, spare := cluster.Node{Alive: true, Voter: true}, cluster.Node{Alive: true}
	for says, nodes := range map[string][]cluster.Node{
		"can lose any one node": {voter, voter, voter, {ID: "d"}},
		"it has 1 node.":        {voter},
		"it has 2 nodes.":       {voter, spare},
		"c is down.":            {voter, voter, {ID: "c", Voter: true}},
		"have a vote yet.":      {voter, voter, spare},
	} {
		if got := resilience(api.Nodes{Nodes: nodes, CanLoseNode: cluster.View{Nodes: nodes}.CanLoseNode()}); !strings.Contains(got, says) {
			t.Errorf("want %q in %q", says, got)
		}
	}
}
