package backup

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

// s3Attempts bounds the tries of one request.
const s3Attempts = 5

// isBareHTTP says that a URL is of HTTP or HTTPS, and has a host but no user and no path.
func isBareHTTP(u *url.URL) bool {
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return isHTTP && u.Host != "" && u.User == nil && strings.Trim(u.Path, "/") == ""
}

// newS3Client follows the AWS_* variables.
func newS3Client() (*minio.Core, error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || !isBareHTTP(endpoint) {
		return nil, errors.New("AWS_ENDPOINT_URL must be https://HOST[:PORT] or http://HOST[:PORT], with no user and no path")
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	if bundle := os.Getenv("AWS_CA_BUNDLE"); bundle != "" && secure {
		pem, err := userfile.ReadText(bundle, userfile.Config)
		if err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", bundle)
		}
	}
	key, err := s3Credentials()
	if err != nil {
		return nil, err
	}
	return minio.NewCore(endpoint.Host, &minio.Options{
		Creds:  key,
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Secure: secure, Transport: transport, MaxRetries: s3Attempts,
	})
}
