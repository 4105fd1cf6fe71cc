package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/weir-io/weir/internal/node"
)

// step is one line of the answer to an upgrade. All but the last are notes.
type step struct {
	Note   string         `json:"note,omitempty"`
	Result *node.Upgraded `json:"result,omitempty"`
	*Failure
	// Help says that the job's arguments asked for the text in the failure, and Ended that the job no longer runs.
	Help  bool `json:"help,omitempty"`
	Ended bool `json:"ended,omitempty"`
}

// serveUpgrade gives the upgrade up if the client goes away.
func serveUpgrade(job *node.Job) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := decode[node.UpgradeRequest](r)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/x-ndjson")
		send := func(s step) {
			_ = json.NewEncoder(w).Encode(s)
			_ = http.NewResponseController(w).Flush()
		}
		if result, err := job.Upgrade(r.Context(), request, func(line string) { send(step{Note: line}) }); err != nil {
			send(step{Failure: new(FailureOf(err)), Help: errors.Is(err, node.ErrHelp), Ended: errors.Is(err, node.ErrEnded)})
		} else {
			send(step{Result: &result})
		}
	}
}

// Upgrade changes the job's version, and passes on what its supervisor says meanwhile.
func (c *Client) Upgrade(ctx context.Context, request node.UpgradeRequest, tell func(line string)) (node.Upgraded, error) {
	body, err := c.open(ctx, http.MethodPost, "/upgrade", encode(request))
	if err != nil {
		return node.Upgraded{}, err
	}
	defer body.Close()
	for steps := json.NewDecoder(body); ; {
		var s step
		switch err := steps.Decode(&s); {
		case err != nil:
			return node.Upgraded{}, fmt.Errorf("%w: %w", ErrUnreachable, err)
		case s.Result != nil:
			return *s.Result, nil
		case s.Failure == nil:
			tell(s.Note)
		case s.Help:
			return node.Upgraded{}, fmt.Errorf("%w%s", node.ErrHelp, s.Error.Message)
		case s.Ended:
			return node.Upgraded{}, node.ErrEnded
		default:
			return node.Upgraded{}, s.err()
		}
	}
}
