package objstorage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"golang.org/x/net/http/httpproxy"
)

// The SDK tries each request three times, and by itself would wait for ever on a server that has stalled.
const (
	dialTimeout  = 3 * time.Second
	stallTimeout = 20 * time.Second
	maxBackoff   = time.Second
)

// buckets has one bucket for each name, so that locations can be compared and share connections.
var buckets = struct {
	sync.Mutex
	named map[string]*bucket
}{named: map[string]*bucket{}}

func bucketNamed(name string) *bucket {
	buckets.Lock()
	defer buckets.Unlock()
	if buckets.named[name] == nil {
		buckets.named[name] = &bucket{name: name, connect: sync.OnceValues(connect)}
	}
	return buckets.named[name]
}

func connect() (*s3.Client, error) {
	proxy := httpproxy.FromEnvironment().ProxyFunc() // on a node, http.ProxyFromEnvironment finds no proxy
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DialContext = dialWithTimeouts
		t.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	})
	settings, err := config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(transport))
	if err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
		if o.UsePathStyle && o.Region == "" {
			o.Region = "us-east-1"
		}
		o.DisableLogOutputChecksumValidationSkipped = true
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxBackoff = maxBackoff
			r.RateLimiter = ratelimit.None
		})
	})
	if client.Options().Region == "" {
		return nil, errors.New("no region is set; set AWS_REGION")
	}
	return client, nil
}

func (b *bucket) client() (*s3.Client, error) {
	if client := b.redirected.Load(); client != nil {
		return client, nil
	}
	return b.connect()
}

// request sends a request about a path, and shortens its error. If the server names another region
// for the bucket, it sends the request again there, and so all later ones.
func request[Reply any](b *bucket, verb, path string, send func(*s3.Client) (*Reply, error)) (*Reply, error) {
	client, err := b.client()
	if err != nil {
		return nil, b.explain(verb, path, err)
	}
	reply, err := send(client)
	if region := regionNamedBy(err); region != "" && region != client.Options().Region {
		client = s3.New(client.Options(), func(o *s3.Options) { o.Region = region })
		b.redirected.Store(client)
		reply, err = send(client)
	}
	return reply, b.explain(verb, path, err)
}

// regionNamedBy returns the bucket's region if err is a redirect, or the refusal of a request that was signed for another.
func regionNamedBy(err error) string {
	refusal, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok || refusal.HTTPStatusCode() != http.StatusMovedPermanently && refusal.HTTPStatusCode() != http.StatusBadRequest {
		return ""
	}
	return refusal.Response.Header.Get("X-Amz-Bucket-Region")
}

// stallTimeoutConn fails once no byte has moved either way for stallTimeout.
type stallTimeoutConn struct{ net.Conn }

func dialWithTimeouts(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return stallTimeoutConn{conn}, nil
}

func (c stallTimeoutConn) Read(into []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Read(into)
}

func (c stallTimeoutConn) Write(content []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(content)
}

var errDenied = errors.New("access is denied")

// explain cuts the SDK's long error down to its cause and the way out.
func (b *bucket) explain(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		switch code := refusal.ErrorCode(); code {
		case "NoSuchKey", "NotFound":
			err = fs.ErrNotExist
		case "PreconditionFailed":
			err = fs.ErrExist
		case "NoSuchBucket":
			err = fmt.Errorf("the bucket %q does not exist", b.name)
		case "AccessDenied", "Forbidden", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
			err = fmt.Errorf("%w (%s); check the AWS credentials, and that they allow this", errDenied, code)
		case "PermanentRedirect", "MovedPermanently", "AuthorizationHeaderMalformed":
			err = fmt.Errorf("the bucket is in another region, which the server does not name (%s); set AWS_REGION to it", code)
		default:
			err = refusal
		}
	} else if unreachable, ok := errors.AsType[*net.OpError](err); ok {
		err = fmt.Errorf("the server cannot be reached: %w", unreachable)
	}
	return fmt.Errorf("%s %s: %w", verb, b.address(path), err)
}
