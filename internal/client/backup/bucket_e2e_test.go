//go:build e2e

package backup

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/slipway-k8s/slipway/test/fakes/s3test"
)

func TestBucket(t *testing.T) {
	env := s3test.Start(t)
	clearAWS(t)
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	const root = "s3://" + s3test.Bucket
	t.Run("in one request", func(t *testing.T) { testStore(t, root+"/small", 100<<10) })
	t.Run("in parts", func(t *testing.T) { testStore(t, root+"/large", partSize+1<<20) })

	t.Run("only this cluster's killed uploads are swept", func(t *testing.T) {
		b := must(ParsePlace(root)).store.(bucket)
		const ours, theirs = "prod-abcdefgh-killed.tar.age", "prod-zzzzzzzz-running.tar.age"
		for _, key := range []string{ours, theirs} {
			must(b.client.NewMultipartUpload(t.Context(), b.name, key, minio.PutObjectOptions{}))
		}
		newFixture(t, 1).save(root)
		var left []string
		for upload := range b.client.ListIncompleteUploads(t.Context(), b.name, "", true) {
			left = append(left, must(upload.Key, upload.Err))
		}
		if !slices.Equal(left, []string{theirs}) {
			t.Errorf("the uploads %v are open, want only %s", left, theirs)
		}
	})

	prepare := func(location string) error { return must(ParsePlace(location)).Prepare(t.Context()) }
	t.Run("refusals", func(t *testing.T) {
		expect(t, "another bucket", prepare("s3://absent/prefix"), `has no bucket "absent"`)
		t.Setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
		expect(t, "a wrong secret", prepare(root), "refused the credentials")
	})
	t.Run("a profile, and no region", func(t *testing.T) {
		file := tempFile(t, fmt.Sprintf("[ops]\naws_access_key_id = %s\naws_secret_access_key = %s\n", os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")))
		for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_REGION": "", "AWS_PROFILE": "ops", "AWS_SHARED_CREDENTIALS_FILE": file} {
			t.Setenv(name, value)
		}
		testRoundTrip(t, root+"/profile", 1)
	})
	t.Run("TLS", func(t *testing.T) {
		front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(must(url.Parse(os.Getenv("AWS_ENDPOINT_URL")))))
		defer front.Close()
		t.Setenv("AWS_ENDPOINT_URL_S3", front.URL)
		expect(t, "an unknown CA", prepare(root), "certificate")
		t.Setenv("AWS_CA_BUNDLE", tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))))
		testRoundTrip(t, root+"/tls", 1)
	})
}
