package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/weir-io/weir/internal/testport"
)

// seaweed is a SeaweedFS server on 127.0.0.1 with the bucket "weir". Jobs reach
// its S3 port through a proxy, at which a test can see each request coming.
type seaweed struct {
	u        *user
	dir      string
	ports    map[string]int
	endpoint string
	before   atomic.Pointer[func(*http.Request)]

	mu     sync.Mutex
	server *exec.Cmd
}

const identities = `{"identities":[
	{"name":"writer","credentials":[{"accessKey":"dummy","secretKey":"dummysecret"}],"actions":["Read","Write","List"]},
	{"name":"admin","credentials":[{"accessKey":"admin","secretKey":"dummysecret"}],"actions":["Read","Write","List","Admin"]},
	{"name":"reader","credentials":[{"accessKey":"reader","secretKey":"dummysecret"}],"actions":["Read","List"]}]}`

// newSeaweed points the user's AWS settings at the server, and at nothing else.
func (u *user) newSeaweed() *seaweed {
	u.t.Helper()
	if _, err := exec.LookPath("weed"); err != nil {
		u.t.Skip("SeaweedFS is not installed, so there is no S3 server; .ci/run installs it")
	}
	s := &seaweed{u: u, dir: u.t.TempDir(), ports: map[string]int{}}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		s.ports[part+".port"], s.ports[part+".port.grpc"] = testport.Reserve(u.t), testport.Reserve(u.t)
	}
	u.check(os.WriteFile(path.Join(s.dir, "s3.json"), []byte(identities), 0o666))
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", s.ports["s3.port"])})
	proxy.ErrorLog, proxy.ErrorHandler = log.New(io.Discard, "", 0), func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if before := s.before.Load(); before != nil {
			(*before)(r)
		}
		proxy.ServeHTTP(w, r)
	}))
	u.t.Cleanup(func() {
		for _, job := range u.jobs() {
			u.try("cancel", job.ID)
		}
		s.stop()
		front.Close()
	})
	s.endpoint = front.URL
	u.env = append(u.env, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull, "AWS_PROFILE=",
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummysecret", "AWS_SESSION_TOKEN=", "AWS_REGION=us-east-1",
		"AWS_ENDPOINT_URL="+s.endpoint, "AWS_ENDPOINT_URL_S3="+s.endpoint, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false")
	s.start()
	return s
}

func (s *seaweed) start() {
	s.u.t.Helper()
	args := argv("server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none -s3 -s3.port.iceberg=0 " +
		"-s3.config=s3.json -master.volumeSizeLimitMB=64 -volume.max=100 -volume.preStopSeconds=0")
	for flag, port := range s.ports {
		args = append(args, fmt.Sprintf("-%s=%d", flag, port))
	}
	server := exec.Command("weed", args...)
	server.Dir = s.dir
	s.u.check(server.Start())
	s.mu.Lock()
	s.server = server
	s.mu.Unlock()
	eventually(s.u.t, "SeaweedFS to start", func() bool {
		_, stored := s.filer(http.MethodPut, "s3://weir/ready", bytes.Repeat([]byte("x"), 4096))
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.ports["s3.port"]))
		return err == nil && conn.Close() == nil && stored
	})
}

func (s *seaweed) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil {
		_ = s.server.Process.Kill()
		_ = s.server.Wait()
		s.server = nil
	}
}

// filer reaches an object through SeaweedFS's own HTTP interface, as a tool that knows nothing of weir would.
func (s *seaweed) filer(method, location string, content []byte) (answer []byte, ok bool) {
	address := "http://127.0.0.1:" + strconv.Itoa(s.ports["filer.port"]) + "/buckets/" + location[len("s3://"):]
	request, err := http.NewRequestWithContext(s.u.t.Context(), method, address, bytes.NewReader(content))
	s.u.check(err)
	request.Header.Set("Accept", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, false
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return answer, err == nil && response.StatusCode < 300
}

// client is an administrator. weir must not be one, since the server makes any bucket that an administrator writes to.
func (s *seaweed) client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.endpoint, UsePathStyle: true, Region: "us-east-1",
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "admin", SecretAccessKey: "dummysecret"}, nil
		}),
	})
}

// objects lists all that lie under a location.
func (s *seaweed) objects(location string) (found []string) {
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(location, "s3://")+"/", "/")
	listing, err := s.client().ListObjectsV2(s.u.t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix})
	s.u.check(err)
	for _, object := range listing.Contents {
		if !strings.HasSuffix(*object.Key, "/") {
			found = append(found, "s3://"+bucket+"/"+*object.Key)
		}
	}
	return found
}
