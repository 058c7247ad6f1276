package backup

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// bucket is a store on an S3 server.
type bucket struct {
	client *minio.Core
	name   string
	// prefix is "" or ends in a slash.
	prefix string
}

func bucketPlace(location string) (Place, error) {
	name, key, _ := strings.Cut(location, "/")
	if err := s3utils.CheckValidBucketName(name); err != nil || strings.Contains(name, ":") {
		return Place{}, errors.New("s3:// must be followed by a bucket's name; the server goes in AWS_ENDPOINT_URL")
	}
	client, err := newS3Client()
	if err != nil {
		return Place{}, err
	}
	if key = strings.TrimLeft(key, "/"); key != "" && !strings.HasSuffix(key, ageSuffix) {
		key = strings.TrimRight(key, "/") + "/"
	}
	cut := strings.LastIndex(key, "/") + 1
	return Place{bucket{client, name, key[:cut]}, key[cut:]}, nil
}

func (b bucket) locate(name string) string { return "s3://" + b.name + "/" + b.prefix + name }

func (b bucket) explain(err error) error {
	if err == nil {
		return nil
	}
	switch answer := minio.ToErrorResponse(err); {
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answer.StatusCode == http.StatusPreconditionFailed:
		return fs.ErrExist
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("%s has no bucket %q", b.client.EndpointURL().Host, b.name)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s refused the credentials for bucket %q: %w", b.client.EndpointURL().Host, b.name, err)
	}
	return err
}

func described(name string, info minio.ObjectInfo) object {
	return object{name, info.Size, info.LastModified, strings.Trim(info.ETag, `"`)}
}

func (b bucket) list(ctx context.Context) ([]object, error) {
	var objects []object
	for info := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix}) {
		if info.Err != nil {
			return nil, b.explain(info.Err)
		}
		if name := strings.TrimPrefix(info.Key, b.prefix); name != "" && !strings.Contains(name, "/") {
			objects = append(objects, described(name, info))
		}
	}
	return objects, context.Cause(ctx) // which would have ended the list early
}

func (b bucket) stat(ctx context.Context, name string) (object, error) {
	info, err := b.client.StatObject(ctx, b.name, b.prefix+name, minio.StatObjectOptions{})
	return described(name, info), b.explain(err)
}

func (b bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	return body, b.explain(err)
}

func (b bucket) remove(ctx context.Context, name string) error {
	return b.explain(b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
}

func (b bucket) prepare(ctx context.Context) error {
	for info := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, MaxKeys: 1}) {
		return b.explain(info.Err)
	}
	return nil
}

func (b bucket) sweep(ctx context.Context, prefix string) {
	for left := range b.client.ListIncompleteUploads(ctx, b.name, b.prefix+prefix, true) {
		if left.Err == nil && strings.HasPrefix(left.Key, b.prefix+prefix) {
			_ = b.client.AbortMultipartUpload(ctx, b.name, left.Key, left.UploadID) // the next backup tries again
		}
	}
}

func (b bucket) create(ctx context.Context, name string, fill func(io.Writer) error) (object, error) {
	// Not every server honours the condition that finish sends.
	if _, err := b.stat(ctx, name); err == nil {
		return object{}, fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return object{}, err
	}
	u := &upload{ctx: ctx, bucket: b, key: b.prefix + name}
	err := fill(u)
	if err == nil {
		err = u.finish()
	}
	if err != nil {
		u.abort()
		return object{}, b.explain(err)
	}
	return b.stat(ctx, name)
}

// partSize is what an upload keeps in memory. S3 takes 10,000 parts, so 156 GiB.
const partSize = 16 << 20

// upload sends parts as they fill, each with a checksum that the server checks.
// The library's own loop would take some errors of a reader for its end.
type upload struct {
	ctx    context.Context
	bucket bucket
	key    string
	buffer []byte
	// id is "" until a second part is needed.
	id    string
	parts []minio.CompletePart
}

func (u *upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(u.buffer) == partSize {
			if err := u.sendPart(); err != nil {
				return len(p) - len(rest), err
			}
		}
		n := min(len(rest), partSize-len(u.buffer))
		u.buffer, rest = append(u.buffer, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (u *upload) checksum() string {
	sum := md5.Sum(u.buffer)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) sendPart() (err error) {
	if u.id == "" {
		if u.id, err = u.bucket.client.NewMultipartUpload(u.ctx, u.bucket.name, u.key, minio.PutObjectOptions{}); err != nil {
			return err
		}
	}
	part, err := u.bucket.client.PutObjectPart(u.ctx, u.bucket.name, u.key, u.id, len(u.parts)+1,
		bytes.NewReader(u.buffer), int64(len(u.buffer)), minio.PutObjectPartOptions{Md5Base64: u.checksum()})
	u.parts, u.buffer = append(u.parts, minio.CompletePart{PartNumber: part.PartNumber, ETag: part.ETag}), u.buffer[:0]
	return err
}

func (u *upload) finish() error {
	if u.id != "" {
		if err := u.sendPart(); err != nil {
			return err
		}
	}
	commit := func(o minio.PutObjectOptions) (err error) {
		if u.id == "" {
			_, err = u.bucket.client.PutObject(u.ctx, u.bucket.name, u.key,
				bytes.NewReader(u.buffer), int64(len(u.buffer)), u.checksum(), "", o)
		} else {
			_, err = u.bucket.client.CompleteMultipartUpload(u.ctx, u.bucket.name, u.key, u.id, u.parts, o)
		}
		return err
	}
	var onlyNew minio.PutObjectOptions
	onlyNew.SetMatchETagExcept("*")
	err := commit(onlyNew)
	if minio.ToErrorResponse(err).StatusCode == http.StatusNotImplemented {
		return commit(minio.PutObjectOptions{})
	}
	return err
}

func (u *upload) abort() {
	if u.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 10*time.Second)
		defer cancel()
		_ = u.bucket.client.AbortMultipartUpload(ctx, u.bucket.name, u.key, u.id) // sweep tries again
	}
}
