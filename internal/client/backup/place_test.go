package backup

import (
	"os"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/fakes/awstest"
)

// clearAWS keeps the settings of whoever runs the tests out of them.
func clearAWS(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	awstest.Confine(t)
}

func TestParsePlace(t *testing.T) {
	clearAWS(t)
	t.Chdir(t.TempDir())
	check(os.Mkdir("backups.d", 0o700))
	check(os.WriteFile("plain", nil, 0o600))
	refused := func(location, want string) {
		t.Helper()
		_, err := ParsePlace(location)
		expect(t, location, err, want)
	}
	refused("s3://bucket", "no credentials for S3")
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	refused("s3://bucket", "only one of")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")

	for location, single := range map[string]bool{
		"backups.d": false, "new": false, "new.d/": false, "plain": true, "new/a.age": true,
		"s3://bucket": false, "s3://bucket/v1.2": false, "s3://bucket/a/b.age": true,
	} {
		if p := must(ParsePlace(location)); p.Single() != single || strings.TrimSuffix(p.String(), "/") != strings.TrimSuffix(location, "/") {
			t.Errorf("%s is %s, and one file: %v", location, p, p.Single())
		}
	}
	refused("", "is empty")
	refused("gs://bucket", "not supported")
	refused("s3:/bucket", "lacks a slash")
	refused("s3://", "bucket's name")
	refused("s3://host:9000/bucket", "AWS_ENDPOINT_URL")
	refused("~/backups", "$HOME")
	refused("plain/a.age", "not a directory")
	t.Setenv("AWS_ENDPOINT_URL", "127.0.0.1:9000")
	refused("s3://bucket", "must be https://HOST")
}
