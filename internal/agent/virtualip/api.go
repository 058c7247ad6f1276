package virtualip

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

const leasePath = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/" + daemon.VirtualIPLease

// api is a store.
type api struct {
	client *kubeapi.Client
	// timeout is for each request.
	timeout time.Duration
}

func newAPI(config daemon.VirtualIPConfig, timeout time.Duration) api {
	client := &kubeapi.Client{
		Server: config.Server, CAFile: config.CAFile, CertFile: config.CertFile, KeyFile: config.KeyFile, KeepConnection: true,
	}
	return api{client, timeout}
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

func (a api) ready(ctx context.Context) error {
	err := a.ask(ctx, http.MethodGet, "/readyz", nil, nil)
	if _, refused := errors.AsType[*kubeapi.StatusError](err); refused {
		return errUnready
	}
	return err
}

func (a api) read(ctx context.Context) (lease, error) {
	found, err := a.askLease(ctx, http.MethodGet, nil)
	if status, ok := errors.AsType[*kubeapi.StatusError](err); ok && status.Code == http.StatusNotFound {
		return lease{}, nil
	}
	return found, err
}

func (a api) write(ctx context.Context, l lease) (lease, error) {
	object := leaseObject{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}
	object.Metadata.Name, object.Metadata.ResourceVersion = daemon.VirtualIPLease, l.version
	object.Spec.HolderIdentity, object.Spec.RenewTime = l.holder, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	body, err := json.Marshal(object)
	if err != nil {
		return lease{}, err
	}
	return a.askLease(ctx, http.MethodPut, body)
}

func (a api) askLease(ctx context.Context, method string, body []byte) (lease, error) {
	var object leaseObject
	err := a.ask(ctx, method, leasePath, body, &object)
	return lease{object.Spec.HolderIdentity, object.Metadata.ResourceVersion}, err
}

func (a api) ask(ctx context.Context, method, path string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	return a.client.Do(ctx, method, path, body, answer)
}
