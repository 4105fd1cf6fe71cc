package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A request may take any time, as a large savepoint does, but only while its server still answers others.
const (
	probePause   = 2 * time.Second
	silenceLimit = 10 * time.Second
)

// watch returns a context that ends if the server falls silent. Call stop once the request is over.
func (r *Remote) watch(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(silenceLimit, func() {
		cancel(fmt.Errorf("it has been silent for %s, so it may be frozen; the request may yet take effect if it wakes", silenceLimit))
	})
	go func() {
		defer silence.Stop()
		for {
			select {
			case <-time.After(probePause):
			case <-ctx.Done():
				return
			}
			if r.answers(ctx) {
				silence.Reset(silenceLimit)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (r *Remote) answers(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.base+"/healthz", nil)
	if err != nil {
		return false
	}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, maxBodyBytes))
	return true
}
