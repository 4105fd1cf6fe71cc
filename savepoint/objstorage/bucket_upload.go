package objstorage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	// S3 takes up to maxParts parts. A file's size is not known when it is begun, so its parts double
	// in size after every partsPerSize. That allows 7.8 TiB, and only large files take much memory.
	maxParts       = 10_000
	partsPerSize   = 1000
	firstPartBytes = 8 << 20
	// partsAtOnce is how many parts are being sent while the next is filled.
	partsAtOnce = 2
	// abortTimeout keeps a server that is down from delaying a failure. A later sweep aborts the upload then.
	abortTimeout = 3 * time.Second
)

// partBytes returns the size of the part that follows so many others.
func partBytes(before int) int { return firstPartBytes << (before / partsPerSize) }

// upload is a bucket's draft. A file of one part is sent with one request, and a larger one as a multipart upload.
type upload struct {
	ctx       context.Context
	cancel    context.CancelFunc
	bucket    *bucket
	path      string
	condition *string // the If-None-Match of an exclusive file
	partBytes func(before int) int
	buffer    []byte
	finished  bool

	// These are set once there is more than one part.
	id       *string
	checksum types.ChecksumAlgorithm
	parts    []*types.CompletedPart
	sending  *errgroup.Group
	failed   context.Context // ends when a part has failed
	spare    chan []byte
}

func (b *bucket) create(ctx context.Context, path string, exclusive bool) (Draft, error) {
	u := &upload{bucket: b, path: path, partBytes: partBytes}
	client, err := b.client()
	if err != nil {
		return nil, b.explain("writing", path, err)
	}
	if client.Options().RequestChecksumCalculation != aws.RequestChecksumCalculationWhenRequired {
		u.checksum = types.ChecksumAlgorithmCrc32
	}
	if exclusive {
		u.condition = new("*")
	}
	u.ctx, u.cancel = context.WithCancel(ctx)
	return u, nil
}

func (u *upload) Write(content []byte) (int, error) {
	for rest := content; len(rest) > 0; {
		room := u.partBytes(len(u.parts)) - len(u.buffer)
		if room == 0 {
			if err := u.sendPart(); err != nil {
				return len(content) - len(rest), err
			}
			continue
		}
		n := min(room, len(rest))
		u.buffer = append(u.buffer, rest[:n]...)
		rest = rest[n:]
	}
	return len(content), nil
}

func (u *upload) begin() error {
	b := u.bucket
	begun, err := request(b, "writing", u.path, func(c *s3.Client) (*s3.CreateMultipartUploadOutput, error) {
		return c.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: new(keyOf(u.path)), ChecksumAlgorithm: u.checksum})
	})
	if err != nil {
		return err
	}
	u.id = begun.UploadId
	u.spare = make(chan []byte, partsAtOnce+1)
	u.sending, u.failed = errgroup.WithContext(u.ctx)
	u.sending.SetLimit(partsAtOnce)
	return nil
}

// sendPart starts to send what has been filled. It returns the error of any earlier part.
func (u *upload) sendPart() error {
	b := u.bucket
	if len(u.parts) == maxParts {
		return fmt.Errorf("%s is too large for the %d parts that S3 allows; raise the parallelism", b.address(u.path), maxParts)
	}
	if u.id == nil {
		if err := u.begin(); err != nil {
			return err
		}
	}
	content := u.buffer
	part := &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	u.sending.Go(func() error {
		sent, err := request(b, "writing", u.path, func(c *s3.Client) (*s3.UploadPartOutput, error) {
			return c.UploadPart(u.failed, &s3.UploadPartInput{
				Bucket: &b.name, Key: new(keyOf(u.path)), UploadId: u.id, PartNumber: part.PartNumber,
				Body: bytes.NewReader(content), ChecksumAlgorithm: u.checksum,
			})
		})
		if err != nil {
			return err
		}
		part.ETag = sent.ETag
		part.ChecksumCRC32 = sent.ChecksumCRC32
		u.spare <- content[:0]
		return nil
	})
	select {
	case u.buffer = <-u.spare:
	default:
		u.buffer = nil
	}
	if u.failed.Err() != nil {
		return context.Cause(u.failed)
	}
	u.buffer = slices.Grow(u.buffer, u.partBytes(len(u.parts)))
	return nil
}

func (u *upload) Publish() error {
	defer u.Discard()
	finish := u.put
	if u.id != nil {
		if err := u.sendPart(); err != nil {
			return err
		}
		if err := u.sending.Wait(); err != nil {
			return err
		}
		finish = u.complete
	}
	err := finish()
	u.finished = err == nil
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// A refusal does not show the outcome, since the SDK may have been repeating a request that got through.
	return unknownOutcome{err}
}

func (u *upload) put() error {
	b := u.bucket
	_, err := request(b, "writing", u.path, func(c *s3.Client) (*s3.PutObjectOutput, error) {
		return c.PutObject(u.ctx, &s3.PutObjectInput{Bucket: &b.name, Key: new(keyOf(u.path)), Body: bytes.NewReader(u.buffer), IfNoneMatch: u.condition})
	})
	return err
}

func (u *upload) complete() error {
	b := u.bucket
	sent := new(types.CompletedMultipartUpload)
	for _, part := range u.parts {
		sent.Parts = append(sent.Parts, *part)
	}
	_, err := request(b, "writing", u.path, func(c *s3.Client) (*s3.CompleteMultipartUploadOutput, error) {
		return c.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &b.name, Key: new(keyOf(u.path)), UploadId: u.id, MultipartUpload: sent, IfNoneMatch: u.condition,
		})
	})
	return err
}

func (u *upload) Discard() {
	u.cancel()
	if u.finished || u.id == nil {
		return
	}
	u.finished = true
	_ = u.sending.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	_ = u.bucket.abortUpload(ctx, u.path, u.id)
}

func (b *bucket) abortUpload(ctx context.Context, path string, id *string) error {
	_, err := request(b, "aborting the upload to", path, func(c *s3.Client) (*s3.AbortMultipartUploadOutput, error) {
		return c.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: new(keyOf(path)), UploadId: id})
	})
	return err
}
