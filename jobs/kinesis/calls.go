package kinesis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/sync/semaphore"

	"github.com/weir-io/weir/jobs"
)

const (
	// callPause keeps a shard within its limit of five calls a second.
	callPause = 200 * time.Millisecond
	maxPause  = 5 * time.Second
	warnEvery = 30 * time.Second
)

// retryPolicy says how long one try of a call may take, and for how long transient faults are retried.
type retryPolicy struct {
	try, faults time.Duration
	// slots, if set, is acquired before each try, and released if the try fails. So a throttled shard holds no slot
	// while it waits.
	slots *semaphore.Weighted
}

var (
	// Until a stream has answered once, a fault probably means a wrong setting, so give up sooner.
	starting = retryPolicy{try: 8 * time.Second, faults: 2 * time.Second}
	running  = retryPolicy{try: 30 * time.Second, faults: time.Minute}
)

// newClient uses the region of the AWS settings, unless it is given one.
func newClient(ctx context.Context, region string) (*sdk.Client, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}), config.WithRegion(region))
	if err != nil {
		return nil, refuse("the AWS settings: %w", err)
	}
	if settings.Region == "" {
		return nil, refuse("no AWS region is set; set AWS_REGION, give the profile a region, or name the stream by its ARN")
	}
	// The SDK's retries give up on throttling, and know nothing of a shard's limit.
	return sdk.NewFromConfig(settings, func(o *sdk.Options) {
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
	}), nil
}

// call retries a request until it succeeds or the policy's time runs out. It retries throttling forever.
func call[T any](ctx context.Context, p retryPolicy, what string, request func(context.Context) (T, error)) (reply T, err error) {
	var failing, warned time.Time
	for pause := callPause; ; pause = min(2*pause, maxPause) {
		if p.slots != nil {
			if err := p.slots.Acquire(ctx, 1); err != nil {
				return reply, err
			}
		}
		if failing.IsZero() {
			failing = time.Now()
			warned = time.Now()
		}
		try, cancel := context.WithTimeout(ctx, p.try)
		reply, err = request(try)
		late := try.Err() != nil
		cancel()
		if err != nil && p.slots != nil {
			p.slots.Release(1)
		}
		switch {
		case err == nil || ctx.Err() != nil:
			return reply, err
		case isThrottle(err):
			failing = time.Now()
		case late:
			err = fmt.Errorf("no answer in %s: %w", p.try, err)
		case codeOf(err) != "InternalFailureException" && retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) != aws.TrueTernary:
			return reply, err
		}
		if time.Since(failing) > p.faults {
			return reply, err
		}
		if time.Since(warned) > warnEvery {
			slog.Warn(fmt.Sprintf("%s: still trying: %v", what, err))
			warned = time.Now()
		}
		if err := sleep(ctx, pause+rand.N(pause/2)); err != nil {
			return reply, err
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

// codeOf returns the service's name for an error, or "".
func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func isThrottle(err error) bool {
	_, listed := retry.DefaultThrottleErrorCodes[codeOf(err)]
	return listed || codeOf(err) == "KMSThrottlingException"
}

const (
	notFound         = "ResourceNotFoundException"
	checkCredentials = "check the credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or the host's role"
)

// explain adds advice to a call's error, and marks it as permanent if a restart cannot help.
func explain(what string, err error) error {
	switch code := codeOf(err); {
	case code == "IncompleteSignatureException", code == "MissingAuthenticationTokenException":
		return refuse("%s: %w; %s", what, err, checkCredentials)
	case code == "AccessDeniedException":
		return refuse("%s: %w; the job needs kinesis:DescribeStreamSummary, ListShards, GetShardIterator and GetRecords", what, err)
	case strings.HasPrefix(code, "KMS"):
		return refuse("%s: %w; the stream's key must be enabled, and the job needs kms:Decrypt on it", what, err)
	case code == "InvalidArgumentException", code == "ValidationException":
		return refuse("%s: %w", what, err)
	case code == "ExpiredTokenException", code == "UnrecognizedClientException", code == "InvalidClientTokenId", code == "InvalidSignatureException":
		// A key may be in the middle of its rotation, and a signature is also refused while the clock is wrong.
		return fmt.Errorf("%s: %w; %s", what, err, checkCredentials)
	case code == "":
		return fmt.Errorf("%s: %w; check the network, AWS_REGION and AWS_ENDPOINT_URL_KINESIS", what, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// timeOf returns the time of a reply by the service's clock, rounded down to the second.
func timeOf(reply middleware.Metadata) jobs.Time {
	t, dated := awsmiddleware.GetServerTime(reply)
	if !dated {
		t = time.Now()
	}
	return jobs.TimeOf(t.Truncate(time.Second))
}
