//go:build e2e

// Package s3test runs a real S3 server, SeaweedFS, on loopback for a test.
package s3test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/test/fakes/porttest"
)

// Bucket is the one that a server starts with.
const Bucket = "backups"

const region = "us-east-1"

// Start runs a server until the test ends, and returns the NAME=VALUE pairs by
// which a client finds it and logs in.
func Start(t testing.TB) []string {
	t.Helper()
	// Not t.TempDir, whose name can be too long for a socket's address.
	dir, err := os.MkdirTemp("", "slipway-s3-")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	id, secret, config := rand.Text(), rand.Text(), filepath.Join(dir, "s3.json")
	check(t, os.WriteFile(config, fmt.Appendf(nil,
		`{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, id, secret), 0o600))

	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-filer.localSocket=" + dir + "/filer.sock",
		"-s3", "-s3.config=" + config, "-s3.port.iceberg=0", "-s3.localSocket=" + dir + "/s3.sock",
	}
	ports := map[string]uint16{}
	for _, part := range []string{"s3", "master", "volume", "filer"} {
		ports[part] = porttest.Reserve(t).Port()
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[part]), fmt.Sprintf("-%s.port.grpc=%d", part, porttest.Reserve(t).Port()))
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()
	server := exec.CommandContext(t.Context(), program(t), args...)
	server.Dir, server.Env, server.Stdout, server.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}, log, log
	if err := server.Start(); err != nil {
		t.Fatalf("%v\nThis test needs: go run ./hack/artifacts s3", err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test's context kills it

	address := fmt.Sprint("127.0.0.1:", ports["s3"])
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(id, secret, ""), Region: region, MaxRetries: 1})
	check(t, err)
	if err := wait.For(t.Context(), 200*time.Millisecond, 3*time.Minute, func(string) {}, func(ctx context.Context) (missing string, _ error) {
		if err := takesWrites(ctx, client); err != nil {
			missing = err.Error()
		}
		return missing, nil
	}); err != nil {
		text, _ := os.ReadFile(log.Name())
		t.Fatalf("the S3 server: %v\n%s", err, text[max(0, len(text)-3000):])
	}
	return []string{"AWS_ENDPOINT_URL=http://" + address, "AWS_REGION=" + region, "AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=" + secret}
}

func takesWrites(ctx context.Context, client *minio.Client) error {
	if err := client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}); err != nil && !strings.HasPrefix(minio.ToErrorResponse(err).Code, "BucketAlready") {
		return err
	}
	if _, err := client.PutObject(ctx, Bucket, "probe", strings.NewReader("x"), 1, minio.PutObjectOptions{}); err != nil {
		return err
	}
	return client.RemoveObject(ctx, Bucket, "probe", minio.RemoveObjectOptions{})
}

func program(t testing.TB) string {
	cache := os.Getenv("SLIPWAY_CACHE")
	if cache == "" {
		user, err := os.UserCacheDir()
		check(t, err)
		cache = filepath.Join(user, "slipway")
	}
	path, err := filepath.Abs(filepath.Join(cache, "tools", "weed"))
	check(t, err)
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
