package kube

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/slipway-k8s/slipway/internal/state"
)

var errAddressFreed = errors.New("its address was still held by an attempt that was cut short")

// freeLeakedAddress handles a Service whose address is taken. A request that is cut
// short leaves the address allocated to a Service that was never stored, for minutes.
// It returns the refusal if another Service has the address, and otherwise an error
// that may pass.
func (c *Client) freeLeakedAddress(ctx context.Context, ref state.ObjectRef, object json.RawMessage, refusal error) error {
	var service corev1.Service
	if err := json.Unmarshal(object, &service); err != nil {
		return err
	}
	path := "/apis/networking.k8s.io/v1/ipaddresses/" + service.Spec.ClusterIP
	address, err := fetch[networkingv1.IPAddress](ctx, c.rest.Get().AbsPath(path))
	if err != nil {
		return err
	}
	if holder := address.Spec.ParentRef; holder == nil || holder.Namespace != ref.Namespace || holder.Name != ref.Name {
		return refusal
	}
	return errors.Join(errAddressFreed, c.rest.Delete().AbsPath(path).Do(ctx).Error())
}
