package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-io/weir/jobs"
)

const (
	dialTimeout    = 4 * time.Second
	requestTimeout = 8 * time.Second

	// How long to retry a transient fault. It is short while an attempt starts, since the cause is then probably a
	// wrong setting. A running sink waits longer before it restarts the job.
	startRetryTime = 2 * time.Second
	sinkRetryTime  = 2 * time.Minute
	// busyRetryTime applies when a broker answers with a retriable error.
	busyRetryTime = 8 * time.Second
	// silenceRetryTime applies when the cluster has answered but one broker does not. Each try goes to another broker.
	silenceRetryTime = 2*requestTimeout + time.Second
	// warnAfter is how long a running job waits for the cluster before its log says so.
	warnAfter = 3 * time.Second
)

func backoff(failures int) time.Duration {
	return min(25*time.Millisecond<<min(failures, 6), time.Second)
}

type client struct {
	*kgo.Client
	cluster  Cluster
	dialer   *dialer
	answered answerHook
}

// answerHook notes whether any broker has answered a client.
type answerHook struct{ atomic.Bool }

func (h *answerHook) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, _ int, _, _ time.Duration, err error) {
	if err == nil {
		h.Store(true)
	}
}

// retry repeats a step while it fails with a transient error, for at least retryTime. It adds advice to the last error.
func (c *client) retry(ctx context.Context, retryTime time.Duration, step func(context.Context) error) error {
	for began, failures := time.Now(), 0; ; failures++ {
		err := try(ctx, step)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if isBusy(err) {
			retryTime = max(retryTime, busyRetryTime)
		} else if !isOutage(err) {
			return c.explain(err)
		}
		if isTimeout(err) && c.answered.Load() {
			retryTime = max(retryTime, silenceRetryTime)
		}
		if time.Since(began) > retryTime {
			return c.explain(err)
		}
		if err := sleep(ctx, backoff(failures)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func try(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return step(ctx)
}

func isBusy(err error) bool {
	return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
}

func isOutage(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || isHangUp(err) || kgo.IsRetryableBrokerErr(err)
}

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}

func isHangUp(err error) bool {
	return isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET)
}

func isDenied(err error) bool {
	return isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// explain names the cluster in an error, and what to check.
func (c *client) explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	name := c.cluster.name()
	switch {
	case untrusted: // not permanent, since an expired certificate may be renewed
		return fmt.Errorf("%s: %w; give the file of the authority that signed the broker's certificate, and a host that it names", name, err)
	case errors.Is(err, kerr.SaslAuthenticationFailed): // not permanent, since this happens for a while when a password changes
		return fmt.Errorf("%s refused access: %w; check the SASL mechanism, user and password", name, err)
	case isDenied(err):
		return jobs.Permanent(fmt.Errorf("%s refused access: %w; check the SASL mechanism, user and password, and what that user is allowed", name, err))
	case isHangUp(err):
		return fmt.Errorf("%s closed the connection: %w; check whether it wants TLS, and the SASL mechanism, user and password", name, err)
	case isTimeout(err):
		return fmt.Errorf("%s does not answer: %w; check the address, and those that its brokers advertise", name, err)
	case isOutage(err):
		return fmt.Errorf("%s cannot be reached: %w; check the address, and those that its brokers advertise", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
