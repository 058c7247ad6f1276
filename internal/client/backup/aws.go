package backup

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

// s3Attempts bounds the tries of one request.
const s3Attempts = 5

// isBareHTTP says that a URL is of HTTP or HTTPS, and has a host but no user and no path.
func isBareHTTP(u *url.URL) bool {
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return isHTTP && u.Host != "" && u.User == nil && strings.Trim(u.Path, "/") == ""
}

// newS3Client follows the AWS_* variables. It contacts nothing.
func newS3Client() (*minio.Core, error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || !isBareHTTP(endpoint) {
		return nil, errors.New("AWS_ENDPOINT_URL must be https://HOST[:PORT] or http://HOST[:PORT], with no user and no path")
	}
	key, err := s3Credentials()
	if err != nil {
		return nil, err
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
	return minio.NewCore(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(key.AccessKeyID, key.SecretAccessKey, key.SessionToken),
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Secure: secure, Transport: transport, MaxRetries: s3Attempts,
	})
}

// s3Credentials looks in the environment and then in the shared file. It never
// asks an instance's metadata service.
func s3Credentials() (credentials.Value, error) {
	key := credentials.Value{
		AccessKeyID:     os.Getenv("AWS_ACCESS_KEY_ID"),
		SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"),
		SessionToken:    os.Getenv("AWS_SESSION_TOKEN"),
	}
	if key.AccessKeyID != "" && key.SecretAccessKey != "" {
		return key, nil
	} else if key.AccessKeyID != "" || key.SecretAccessKey != "" {
		return key, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	}
	home, _ := os.UserHomeDir() // without one the file is not found
	file := cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials"))
	profile := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	text, readErr := userfile.ReadText(file, userfile.Keys)
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		return key, fmt.Errorf("read the AWS credentials: %w", readErr)
	}
	if parsed, err := ini.Load(text); err == nil { // its error could quote a secret
		value := func(name string) string { return parsed.Section(profile).Key(name).String() }
		key = credentials.Value{
			AccessKeyID:     value("aws_access_key_id"),
			SecretAccessKey: value("aws_secret_access_key"),
			SessionToken:    value("aws_session_token"),
		}
	} else {
		return key, fmt.Errorf("%s cannot be read as a file of AWS credentials", file)
	}
	if key.AccessKeyID == "" || key.SecretAccessKey == "" {
		return key, fmt.Errorf("there are no credentials for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"or give the profile %q a key in %s", profile, file)
	}
	return key, nil
}
