package objstorage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// bucket is the storage of S3. It has no folders and no locks, and a draft is an upload that has not been completed.
type bucket struct {
	name    string
	connect func() (*s3.Client, error)
	// redirected is the client to use once the server has said that the bucket is in another region.
	redirected atomic.Pointer[s3.Client]
	// keepsVersions says that the server has refused to delete a version of an object.
	keepsVersions atomic.Bool
}

func keyOf(path string) string { return strings.TrimPrefix(path, "/") }

func prefixOf(dir string) string { return keyOf(strings.TrimSuffix(dir, "/") + "/") }

func (b *bucket) address(path string) string {
	return "s3://" + b.name + strings.TrimSuffix(path, "/")
}

func (*bucket) makeDir(string) error { return nil }

func (*bucket) syncDir(string) error { return nil }

func (*bucket) lock(string) (func(), error) { return nil, errors.ErrUnsupported }

func (b *bucket) head(ctx context.Context, verb, path string) (*s3.HeadObjectOutput, error) {
	return request(b, verb, path, func(c *s3.Client) (*s3.HeadObjectOutput, error) {
		return c.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: new(keyOf(path))})
	})
}

func (b *bucket) size(ctx context.Context, path string) (int64, error) {
	object, err := b.head(ctx, "reading", path)
	if err != nil {
		return 0, err
	}
	return aws.ToInt64(object.ContentLength), nil
}

// download requests the rest of a stream again if it breaks. That happens to a stream that a merge leaves unread for long.
type download struct {
	io.ReadCloser
	open       func(offset, length int64) (io.ReadCloser, error)
	from, next int64
	end        int64
}

func (d *download) Read(into []byte) (int, error) {
	n, err := d.ReadCloser.Read(into)
	d.next += int64(n)
	if err == nil || d.next == d.end || d.next == d.from {
		return n, err
	}
	rest, err := d.open(d.next, d.end-d.next)
	if err == nil {
		_ = d.Close()
		d.ReadCloser = rest
		d.from = d.next
	}
	return n, err
}

func (b *bucket) read(ctx context.Context, path string, offset, length int64) (_ io.ReadCloser, err error) {
	if length == 0 {
		return io.NopCloser(strings.NewReader("")), nil
	}
	d := &download{from: offset, next: offset, end: offset + length}
	d.open = func(offset, length int64) (io.ReadCloser, error) {
		bytes := fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
		object, err := request(b, "reading", path, func(c *s3.Client) (*s3.GetObjectOutput, error) {
			return c.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(keyOf(path)), Range: &bytes})
		})
		if err != nil {
			return nil, err
		}
		return object.Body, nil
	}
	d.ReadCloser, err = d.open(offset, length)
	return d, err
}

func (b *bucket) link(ctx context.Context, from, to string) error {
	source := url.QueryEscape(b.name + "/" + keyOf(from))
	_, err := request(b, "copying", from, func(c *s3.Client) (*s3.CopyObjectOutput, error) {
		return c.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &b.name, CopySource: &source, Key: new(keyOf(to))})
	})
	return err
}

func (b *bucket) list(ctx context.Context, dir string) ([]string, error) {
	var names []string
	prefix := prefixOf(dir)
	query := s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, Delimiter: new("/")}
	for {
		page, err := request(b, "listing", dir, func(c *s3.Client) (*s3.ListObjectsV2Output, error) { return c.ListObjectsV2(ctx, &query) })
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			if key := aws.ToString(object.Key); key != prefix { // some tools store a folder as an empty object
				names = append(names, path.Base(key))
			}
		}
		for _, folder := range page.CommonPrefixes {
			names = append(names, path.Base(aws.ToString(folder.Prefix)))
		}
		if aws.ToString(page.NextContinuationToken) == "" {
			break
		}
		query.ContinuationToken = page.NextContinuationToken
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s: %w", b.address(dir), fs.ErrNotExist)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// remove checks that the object exists, since in a versioned bucket even the deletion of what is not there leaves a marker.
func (b *bucket) remove(ctx context.Context, path string) error {
	if _, err := b.head(ctx, "deleting", path); err != nil {
		return err
	}
	return b.delete(ctx, path, nil)
}

// delete removes one version of an object for good. With no version, a versioned bucket only hides the object.
func (b *bucket) delete(ctx context.Context, path string, version *string) error {
	_, err := request(b, "deleting", path, func(c *s3.Client) (*s3.DeleteObjectOutput, error) {
		return c.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: new(keyOf(path)), VersionId: version})
	})
	return err
}

// versionDeletingBucket deletes objects by their version, and so leaves no old versions and no delete markers, which slow listings.
type versionDeletingBucket struct{ *bucket }

// DeletingVersions returns a location whose removals leave no old version in a versioned bucket. It is for the files
// that a running job replaces, and not for what a user asks to delete, which the bucket should be able to bring back.
func (l Location) DeletingVersions() Location {
	if b, isBucket := l.storage.(*bucket); isBucket {
		l.storage = versionDeletingBucket{b}
	}
	return l
}

// remove may uncover an older version, left by a write that was repeated. The next sweep lists and removes that.
func (b versionDeletingBucket) remove(ctx context.Context, path string) error {
	object, err := b.head(ctx, "deleting", path)
	if err != nil {
		return err
	}
	if object.VersionId != nil && !b.keepsVersions.Load() {
		err := b.delete(ctx, path, object.VersionId)
		if err == nil {
			return nil
		}
		b.keepsVersions.Store(errors.Is(err, errDenied))
	}
	return b.delete(ctx, path, nil)
}

// removeDrafts aborts multipart uploads, whose parts are stored and charged for though no listing shows them.
func (b *bucket) removeDrafts(ctx context.Context, dir string, chosen func(string) bool) error {
	found, err := request(b, "listing the uploads to", dir, func(c *s3.Client) (*s3.ListMultipartUploadsOutput, error) {
		return c.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: &b.name, Prefix: new(prefixOf(dir))})
	})
	if err != nil {
		return err
	}
	for _, upload := range found.Uploads {
		name, inside := strings.CutPrefix(aws.ToString(upload.Key), prefixOf(dir))
		if inside && !strings.Contains(name, "/") && chosen(name) {
			err = errors.Join(err, b.abortUpload(ctx, path.Join(dir, name), upload.UploadId))
		}
	}
	return err
}
