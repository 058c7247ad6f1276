package kubeconfig

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/auth/exec"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Exec returns a kubeconfig's entry for a plugin that may ask questions on the terminal.
func Exec(command string, args []string) *api.ExecConfig {
	return &api.ExecConfig{
		APIVersion: authentication.SchemeGroupVersion.String(), Command: command, Args: args,
		InteractiveMode: api.IfAvailableExecInteractiveMode,
	}
}

// Plugin answers kubectl's requests for a certificate.
type Plugin struct {
	Cache *Cache
	// Fetch gets a new credential, which lasts for TTL.
	Fetch func() (Credential, error)
	TTL   time.Duration
	// Renewal is the command line that writes the context again.
	Renewal string
	// Warn tells the person something that need not stop kubectl.
	Warn func(string)
}

const (
	// longestMargin bounds how long before its end a certificate is replaced, so that no request arrives with one that has ended.
	longestMargin = 5 * time.Minute
	probeTimeout  = 3 * time.Second
)

// Answer returns an ExecCredential. It first tries the cached certificate on the API server that kubectl is about to
// call, since kubectl could neither replace one that is refused nor say what to do about a new CA.
func (p Plugin) Answer(ctx context.Context) ([]byte, error) {
	margin := min(p.TTL/10, longestMargin)
	credential := p.Cache.get(time.Now().Add(margin))
	err := probe(ctx, credential)
	if _, isUnknown := errors.AsType[x509.UnknownAuthorityError](err); isUnknown {
		return nil, fmt.Errorf("the API server's certificate is not from the CA in your kubeconfig\n"+
			"  If the cluster's CA was rotated, or the cluster was made anew, run: %s", p.Renewal)
	}
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, context.DeadlineExceeded) {
		p.Warn("The API server does not answer. If it has moved, or its node is gone, run: " + p.Renewal)
	}
	if credential.Cert == nil || errors.Is(err, errRefused) {
		if credential, err = p.Fetch(); err != nil {
			return nil, err
		}
		if err := p.Cache.Put(credential); err != nil {
			p.Warn("The certificate cannot be kept for the next call: " + err.Error())
		}
	}
	return json.Marshal(authentication.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: authentication.SchemeGroupVersion.String(), Kind: "ExecCredential"},
		Status: &authentication.ExecCredentialStatus{
			ClientCertificateData: string(credential.Cert), ClientKeyData: string(credential.Key),
			ExpirationTimestamp: new(metav1.NewTime(credential.expires().Add(-margin))),
		},
	})
}

var errRefused = errors.New("the certificate is refused")

// probe calls the server that kubectl has named in the environment, with a credential that may be the zero value.
func probe(ctx context.Context, credential Credential) error {
	_, config, err := exec.LoadExecCredentialFromEnv()
	if err != nil {
		return err
	}
	config.CertData, config.KeyData = credential.Cert, credential.Key
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(config.Host, "/")+"/version", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return errRefused
	}
	return nil
}
