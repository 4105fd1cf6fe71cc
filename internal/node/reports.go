package node

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/cluster"
	"github.com/weir-io/weir/internal/job"
)

const (
	// reportsRoute is the path on a node's peer port at which it gives the figures of the jobs that it supervises.
	reportsRoute   = "/reports"
	reportsTimeout = 3 * time.Second
)

// Reports returns every job, oldest first, with the figures that its supervisor has. One whose node does not answer is as its record has it.
func (n *Node) Reports(ctx context.Context, sizes bool) ([]job.Report, error) {
	all, err := n.jobs.Records(ctx)
	view, _ := n.member.View()
	live := map[string]map[string]job.Report{} // by node and job
	for _, r := range all {
		if !r.Status.State.Ended() && view.Node(r.Node).Alive {
			live[r.Node] = map[string]job.Report{}
		}
	}
	var asking sync.WaitGroup
	for id, byJob := range live {
		asking.Go(func() {
			for _, report := range n.reportsOf(ctx, view.Node(id), sizes) {
				byJob[report.ID] = report
			}
		})
	}
	asking.Wait()
	reports := make([]job.Report, len(all))
	for i, r := range all {
		var fresh bool
		if reports[i], fresh = live[r.Node][r.Status.ID]; !fresh {
			reports[i] = job.Report{Detail: r.Detail(), Recorded: true}
		}
	}
	return reports, err
}

func (n *Node) reportsOf(ctx context.Context, other cluster.Node, sizes bool) (reports []job.Report) {
	if other.ID == n.member.ID() {
		return n.jobs.Reports(sizes)
	}
	ctx, cancel := context.WithTimeout(ctx, reportsTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+other.Peer+reportsRoute+"?sizes="+strconv.FormatBool(sizes), nil)
	if err != nil {
		return nil
	}
	response, err := n.transport.RoundTrip(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(&reports) != nil {
		return nil
	}
	return reports
}

func (n *Node) serveReports(w http.ResponseWriter, r *http.Request) {
	_ = json.NewEncoder(w).Encode(n.jobs.Reports(r.FormValue("sizes") == "true"))
}
