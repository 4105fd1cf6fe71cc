package savepoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

// bucket is the storage of S3. It has no folders and no locks, and a draft is an upload that has not been completed.
type bucket struct {
	name    string
	connect func() (connection, error)
}

// An upload holds three parts in memory, and a run can have 10,000 of them.
const (
	partBytes   = 8 << 20
	partsAtOnce = 2
)

func keyOf(path string) string { return strings.TrimPrefix(path, "/") }

func prefixOf(dir string) string { return keyOf(strings.TrimSuffix(dir, "/") + "/") }

func (b *bucket) address(path string) string {
	return "s3://" + b.name + strings.TrimSuffix(path, "/")
}

func (*bucket) makeDir(string) error { return nil }

func (*bucket) syncDir(string) error { return nil }

func (*bucket) lock(string) (func(), error) { return nil, errors.ErrUnsupported }

// do makes requests about a path, and words their error.
func (b *bucket) do(verb, path string, requests func(connection) error) error {
	c, err := b.connect()
	if err == nil {
		err = requests(c)
	}
	return b.explain(verb, path, err)
}

type bucketDraft struct {
	bucket *bucket
	path   string
	upload *blob.Writer
	cancel context.CancelFunc
	over   bool
}

func (b *bucket) create(ctx context.Context, path string, exclusive bool) (draft, error) {
	d := &bucketDraft{bucket: b, path: path}
	return d, b.do("writing", path, func(c connection) (err error) {
		ctx, d.cancel = context.WithCancel(ctx)
		d.upload, err = c.NewWriter(ctx, keyOf(path), &blob.WriterOptions{
			ContentType: "application/octet-stream", IfNotExist: exclusive, BufferSize: partBytes, MaxConcurrency: partsAtOnce,
		})
		return err
	})
}

func (d *bucketDraft) Write(content []byte) (int, error) {
	n, err := d.upload.Write(content)
	return n, d.bucket.explain("writing", d.path, err)
}

// publish cannot take a refusal for the outcome, since the SDK may have been retrying a request that got through.
func (d *bucketDraft) publish() error {
	defer d.cancel()
	d.over = true
	err := d.bucket.explain("writing", d.path, d.upload.Close())
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	return unknownOutcome{err}
}

// discard cancels first, or closing would publish what has been written.
func (d *bucketDraft) discard() {
	if d.cancel(); !d.over {
		_, d.over = d.upload.Close(), true
	}
}

func (b *bucket) size(ctx context.Context, path string) (size int64, err error) {
	err = b.do("reading", path, func(c connection) error {
		attributes, err := c.Attributes(ctx, keyOf(path))
		if err == nil {
			size = attributes.Size
		}
		return err
	})
	return size, err
}

// download asks again for the rest of a stream that breaks, as one does that has waited long for its turn in a merge.
type download struct {
	io.ReadCloser
	open       func(offset, length int64) (io.ReadCloser, error)
	from, next int64
	end        int64
}

func (d *download) Read(into []byte) (int, error) {
	n, err := d.ReadCloser.Read(into)
	if d.next += int64(n); err == nil || d.next == d.end || d.next == d.from {
		return n, err
	}
	rest, err := d.open(d.next, d.end-d.next)
	if err == nil {
		_ = d.Close()
		d.ReadCloser, d.from = rest, d.next
	}
	return n, err
}

func (b *bucket) read(ctx context.Context, path string, offset, length int64) (_ io.ReadCloser, err error) {
	if length == 0 {
		return io.NopCloser(strings.NewReader("")), nil
	}
	d := &download{from: offset, next: offset, end: offset + length}
	d.open = func(offset, length int64) (part io.ReadCloser, err error) {
		err = b.do("reading", path, func(c connection) (err error) {
			part, err = c.NewRangeReader(ctx, keyOf(path), offset, length, nil)
			return err
		})
		return part, err
	}
	d.ReadCloser, err = d.open(offset, length)
	return d, err
}

func (b *bucket) link(ctx context.Context, from, to string) error {
	return b.do("copying", from, func(c connection) error { return c.Copy(ctx, keyOf(to), keyOf(from), nil) })
}

func (b *bucket) list(ctx context.Context, dir string) (names []string, err error) {
	prefix := prefixOf(dir)
	err = b.do("listing", dir, func(c connection) error {
		for objects := c.List(&blob.ListOptions{Prefix: prefix, Delimiter: "/"}); ; {
			object, err := objects.Next(ctx)
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection's
				return nil
			} else if err != nil {
				return err
			}
			if object.Key != prefix { // some tools store a folder as an empty object
				names = append(names, path.Base(object.Key))
			}
		}
	})
	if slices.Sort(names); err == nil && len(names) == 0 {
		err = fmt.Errorf("%s: %w", b.address(dir), fs.ErrNotExist)
	}
	return slices.Compact(names), err
}

func (b *bucket) remove(ctx context.Context, path string) error {
	return b.do("deleting", path, func(c connection) error { return c.Delete(ctx, keyOf(path)) })
}

// removeDrafts aborts multipart uploads, whose parts are stored and charged for though no listing shows them.
func (b *bucket) removeDrafts(ctx context.Context, dir string, chosen func(string) bool) error {
	return b.do("aborting the uploads to", dir, func(c connection) error {
		found, err := c.client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: &b.name, Prefix: aws.String(prefixOf(dir))})
		if err != nil {
			return err
		}
		for _, upload := range found.Uploads {
			if name, inside := strings.CutPrefix(aws.ToString(upload.Key), prefixOf(dir)); inside && !strings.Contains(name, "/") && chosen(name) {
				_, failed := c.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: upload.Key, UploadId: upload.UploadId})
				err = errors.Join(err, failed)
			}
		}
		return err
	})
}
