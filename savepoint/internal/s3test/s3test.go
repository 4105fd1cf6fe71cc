// Package s3test is a small S3 server on the loopback interface, for the tests of the packages under savepoint.
package s3test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Server is an S3 server whose buckets keep versions, and each of which is in the region that begins its name.
type Server struct {
	// Denied says which requests to refuse.
	Denied func(*http.Request) bool
	// Parts are those of the one upload under way, and PartSizes those of the last that was completed.
	Parts     map[int][]byte
	PartSizes []int
	// Redirects counts the requests that were signed for the wrong region.
	Redirects int

	mu      sync.Mutex
	objects map[string][]objectVersion // by BUCKET/KEY, oldest first
	written int
}

type objectVersion struct {
	id      string
	content []byte
	marker  bool
}

// Start points the AWS SDK at the server with AWS_ENDPOINT_URL_S3, and at nothing else.
func Start(t *testing.T) *Server {
	s := &Server{objects: map[string][]objectVersion{}, Denied: func(*http.Request) bool { return false }}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "",
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummysecret", "AWS_SESSION_TOKEN": "", "AWS_REGION": "north",
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false", "AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": server.URL,
	} {
		t.Setenv(name, value)
	}
	return s
}

// NewFolder returns the address of a folder in a new bucket. A client's own region is "north".
func NewFolder(region string) string {
	return "s3://" + region + "-" + strings.ToLower(rand.Text()[:12]) + "/job"
}

func refuseWith(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.URL.Path[1:]
	query := r.URL.Query()
	region, _, _ := strings.Cut(key, "-")
	switch {
	case !strings.Contains(r.Header.Get("Authorization"), "/"+region+"/s3/"):
		s.Redirects++
		w.Header().Set("X-Amz-Bucket-Region", region)
		refuseWith(w, http.StatusMovedPermanently, "PermanentRedirect")
	case s.Denied(r):
		refuseWith(w, http.StatusForbidden, "AccessDenied")
	case query.Has("list-type"):
		s.list(w, strings.TrimSuffix(key, "/")+"/", query.Get("prefix"))
	case query.Has("uploads"), query.Has("uploadId"):
		s.multipart(w, r, key, body)
	case r.Method == http.MethodPut:
		s.put(w, r, key, body)
	case r.Method == http.MethodDelete && query.Has("versionId"):
		s.objects[key] = slices.DeleteFunc(s.objects[key], func(v objectVersion) bool { return v.id == query.Get("versionId") })
	case r.Method == http.MethodDelete:
		s.add(key, objectVersion{marker: true})
	case s.current(key) == nil:
		refuseWith(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("X-Amz-Version-Id", s.current(key).id)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(s.current(key).content))
	}
}

func (s *Server) current(key string) *objectVersion {
	versions := s.objects[key]
	if len(versions) == 0 || versions[len(versions)-1].marker {
		return nil
	}
	return &versions[len(versions)-1]
}

func (s *Server) add(key string, v objectVersion) {
	s.written++
	v.id = strconv.Itoa(s.written)
	s.objects[key] = append(s.objects[key], v)
}

func (s *Server) put(w http.ResponseWriter, r *http.Request, key string, content []byte) (stored bool) {
	if r.Header.Get("If-None-Match") == "*" && s.current(key) != nil {
		refuseWith(w, http.StatusPreconditionFailed, "PreconditionFailed")
		return false
	}
	s.add(key, objectVersion{content: content})
	return true
}

func (s *Server) list(w http.ResponseWriter, bucket, prefix string) {
	fmt.Fprint(w, "<ListBucketResult>")
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		rest, inside := strings.CutPrefix(key, bucket+prefix)
		switch folder, _, nested := strings.Cut(rest, "/"); {
		case !inside || s.current(key) == nil:
		case nested:
			fmt.Fprintf(w, "<CommonPrefixes><Prefix>%s%s/</Prefix></CommonPrefixes>", prefix, folder)
		default:
			fmt.Fprintf(w, "<Contents><Key>%s%s</Key></Contents>", prefix, rest)
		}
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func (s *Server) multipart(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	query := r.URL.Query()
	switch {
	case r.Method == http.MethodGet:
		fmt.Fprint(w, "<ListMultipartUploadsResult/>")
	case query.Has("uploads"):
		s.Parts = map[int][]byte{}
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case r.Method == http.MethodPut && s.Parts != nil:
		number, _ := strconv.Atoi(query.Get("partNumber"))
		s.Parts[number] = body
	case r.Method == http.MethodPost:
		var whole []byte
		s.PartSizes = nil
		for number := 1; number <= bytes.Count(body, []byte("<Part>")); number++ {
			whole = append(whole, s.Parts[number]...)
			s.PartSizes = append(s.PartSizes, len(s.Parts[number]))
		}
		if s.put(w, r, key, whole) {
			s.Parts = nil
			fmt.Fprint(w, "<CompleteMultipartUploadResult/>")
		}
	default:
		s.Parts = nil
	}
}

// Hidden counts the old versions and the delete markers, which a listing must pass.
func (s *Server) Hidden() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, versions := range s.objects {
		count += len(versions)
		if s.current(key) != nil {
			count--
		}
	}
	return count
}
