package fraud

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/weir-io/weir/jobs"
)

const (
	// calls is how many lookups a subtask makes at a time.
	calls = 32
	// maxAnswer bounds the bytes that are read of an answer.
	maxAnswer = 1 << 20
)

// tierService is the HTTP service that knows each user's tier.
type tierService struct {
	address url.URL
	client  *http.Client
}

func newTierService(address string) (*tierService, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fmt.Errorf("--tiers %q is not an http or https URL", address)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return &tierService{*u, &http.Client{Transport: transport}}, nil
}

// addTier gives a user whom the service does not know the tier "unknown".
func (s *tierService) addTier(ctx context.Context, p payment) (payment, error) {
	address := s.address
	query := s.address.Query()
	query.Set("user", p.User)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return p, jobs.Permanent(err)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return p, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return p, err
	}

	var answer struct{ Tier string }
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		answer.Tier = "unknown"
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return p, fmt.Errorf("%s answered %s", address.Redacted(), response.Status)
	case status != http.StatusOK || json.Unmarshal(body, &answer) != nil || answer.Tier == "":
		return p, jobs.Permanent(fmt.Errorf(`%s answered %s with %.80q, which is not {"tier":TIER}`, address.Redacted(), response.Status, body))
	}
	p.Tier = answer.Tier
	return p, nil
}
