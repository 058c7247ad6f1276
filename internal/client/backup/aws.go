package backup

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go/logging"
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

const (
	// chainTimeout bounds one request for credentials, which may wait for a person at a credential_process.
	chainTimeout = time.Minute
	// chainAttempts is low, so that a machine without a metadata service is told so within seconds.
	chainAttempts = 2
	// renewalMargin keeps an assumed role from expiring between the signing of a request and its arrival.
	renewalMargin = time.Minute
)

// s3Credentials takes a key from the environment or the shared file, or else whatever the AWS SDK finds. The SDK is not
// left to find those keys, since it could quietly sign as someone else: it passes over half a key and a file that it
// cannot read or decode, and it prefers a web identity or a profile's role to the file's key.
func s3Credentials() (*credentials.Credentials, error) {
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	if id != "" && secret != "" {
		return credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")), nil
	} else if id != "" || secret != "" {
		return nil, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	}
	home, _ := os.UserHomeDir() // without one the file is not found
	file := cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials"))
	profile := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	if key, err := keyInFile(file, profile); key != nil || err != nil {
		return key, err
	}
	found, err := askChain()
	if err != nil {
		return nil, fmt.Errorf("there are no credentials for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"or give the profile %q a key in %s\n  No role or single sign-on gave any either: %w", profile, file, err)
	}
	return found, nil
}

// keyInFile returns nil if the file or the profile is absent, or the profile has no key.
func keyInFile(file, profile string) (*credentials.Credentials, error) {
	text, err := userfile.ReadText(file, userfile.Keys)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the AWS credentials: %w", err)
	}
	parsed, err := ini.Load(text)
	if err != nil { // It could quote a secret.
		return nil, fmt.Errorf("%s cannot be read as a file of AWS credentials", file)
	}
	value := func(name string) string { return parsed.Section(profile).Key(name).String() }
	switch id, secret := value("aws_access_key_id"), value("aws_secret_access_key"); {
	case id != "" && secret != "":
		return credentials.NewStaticV4(id, secret, value("aws_session_token")), nil
	case id != "" || secret != "":
		return nil, fmt.Errorf("there are no credentials for S3: the profile %q in %s has only half of a key", profile, file)
	}
	return nil, nil
}

// askChain fetches credentials at once, so that a lack of them is reported before any work begins.
func askChain() (*credentials.Credentials, error) {
	loaded, err := config.LoadDefaultConfig(context.Background(),
		config.WithDefaultRegion("us-east-1"), // STS needs one, and its credentials hold in the others.
		config.WithLogger(logging.Nop{}),
		config.WithRetryer(func() aws.Retryer { return retry.AddWithMaxAttempts(retry.NewStandard(), chainAttempts) }),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewalMargin }))
	if err != nil {
		return nil, err
	}
	source := chain{loaded.Credentials}
	_, err = source.Retrieve()
	return credentials.New(source), err
}

// chain hands the SDK's credentials to the S3 client.
type chain struct{ provider aws.CredentialsProvider }

// IsExpired has the client ask for each request. The SDK keeps the credentials, and knows when to renew them.
func (chain) IsExpired() bool { return true }

func (c chain) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return c.Retrieve()
}

func (c chain) Retrieve() (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(context.Background(), chainTimeout)
	defer cancel()
	key, err := c.provider.Retrieve(ctx)
	if errors.As(err, new(*processcreds.ProviderError)) { // It could quote a secret that the process printed.
		err = errors.New("the profile's credential_process failed, or did not print credentials as JSON")
	}
	return credentials.Value{AccessKeyID: key.AccessKeyID, SecretAccessKey: key.SecretAccessKey, SessionToken: key.SessionToken}, err
}
