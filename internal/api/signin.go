package api

import (
	"context"
	"net"
	"net/url"
	"strings"
)

// SignIn returns the address that opens the dashboard with the token, once the server has accepted that.
// The token is in the fragment, which a browser sends to no server.
func (r *Remote) SignIn(ctx context.Context) (string, error) {
	if _, err := r.Jobs(ctx); err != nil {
		return "", err
	}
	page, err := url.Parse(r.base + "/")
	if err != nil {
		return "", err
	}
	if net.ParseIP(page.Hostname()).IsUnspecified() { // browsers refuse those
		page.Host = net.JoinHostPort("localhost", page.Port())
	}
	return page.String() + "#token=" + strings.ReplaceAll(url.QueryEscape(r.token), "+", "%20"), nil
}
