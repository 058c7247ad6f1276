package virtualip

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/resident"
)

const leasePath = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/" + resident.VirtualIPLease

// api is a store. It keeps its connection until its credentials change.
type api struct {
	config      resident.VirtualIPConfig
	credentials []byte
	transport   *http.Transport
}

type leaseObject struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
	Spec struct {
		HolderIdentity string `json:"holderIdentity"`
		RenewTime      string `json:"renewTime"`
	} `json:"spec"`
}

func (a *api) ready(ctx context.Context) error {
	status, _, err := a.ask(ctx, http.MethodGet, "/readyz", nil)
	if err == nil && status != http.StatusOK {
		return errUnready
	}
	return err
}

func (a *api) read(ctx context.Context) (lease, error) { return a.askLease(ctx, http.MethodGet, nil) }

func (a *api) write(ctx context.Context, l lease) (lease, error) {
	object := leaseObject{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}
	object.Metadata.Name, object.Metadata.ResourceVersion = resident.VirtualIPLease, l.version
	object.Spec.HolderIdentity, object.Spec.RenewTime = l.holder, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	body, err := json.Marshal(object)
	if err != nil {
		return lease{}, err
	}
	return a.askLease(ctx, http.MethodPut, body)
}

func (a *api) askLease(ctx context.Context, method string, body []byte) (lease, error) {
	status, answer, err := a.ask(ctx, method, leasePath, body)
	switch {
	case err != nil || status == http.StatusNotFound && method == http.MethodGet:
		return lease{}, err
	case status != http.StatusOK && status != http.StatusCreated:
		var refusal struct{ Message string }
		_ = json.Unmarshal(answer, &refusal) // the status says enough without it
		return lease{}, fmt.Errorf("the API answered %d: %s", status, refusal.Message)
	}
	var object leaseObject
	err = json.Unmarshal(answer, &object)
	return lease{object.Spec.HolderIdentity, object.Metadata.ResourceVersion}, err
}

func (a *api) ask(ctx context.Context, method, path string, body []byte) (int, []byte, error) {
	if err := a.connect(); err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, a.config.Server+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.transport.RoundTrip(req)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	return resp.StatusCode, answer, err
}

func (a *api) connect() error {
	cert, certErr := os.ReadFile(a.config.CertFile)
	key, keyErr := os.ReadFile(a.config.KeyFile)
	ca, caErr := os.ReadFile(a.config.CAFile)
	credentials := slices.Concat(cert, key, ca)
	if err := errors.Join(certErr, keyErr, caErr); err != nil || a.transport != nil && bytes.Equal(credentials, a.credentials) {
		return err
	}
	config, err := pki.ClientTLS(cert, key, ca)
	if err != nil {
		return err
	}
	if a.transport != nil {
		a.transport.CloseIdleConnections()
	}
	a.credentials, a.transport = credentials, &http.Transport{TLSClientConfig: config}
	return nil
}
