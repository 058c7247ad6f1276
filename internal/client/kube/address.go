package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

var errAddressFreed = errors.New("its address was still held by an attempt that was cut short")

const olderAllocator = "No IPAddress object has it, so the API server's older allocator does. " +
	"Take DisableAllocatorDualWrite and MultiCIDRServiceAllocator out of components.apiServer.args, and apply"

func addressTaken(err error) bool {
	return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "already allocated")
}

// allocatorFailed says that a Service got no address through no fault of its own, as when etcd times out. The API
// server reports every error of its allocator as an invalid field. Those that last are about a taken address or the range.
func allocatorFailed(err error) bool {
	if !apierrors.IsInvalid(err) {
		return false
	}
	_, cause, found := strings.Cut(err.Error(), "failed to allocate IP")
	return found && !addressTaken(err) && !strings.Contains(cause, "range")
}

// freeLeakedAddress handles the refusal of a Service whose address is taken. A request that is cut short leaves the
// address allocated to a Service that was never stored, for minutes. Having freed it, this returns an error that may pass.
// If something else holds the address, it returns the API's refusal and says what that is.
func (c *Client) freeLeakedAddress(
	ctx context.Context, ref state.ObjectRef, object json.RawMessage, refusal error, retry func() error,
) error {
	var service corev1.Service
	if err := json.Unmarshal(object, &service); err != nil {
		return err
	}
	path := "/apis/networking.k8s.io/v1/ipaddresses/" + service.Spec.ClusterIP
	address, err := get[networkingv1.IPAddress](ctx, c, path)
	switch holder := address.Spec.ParentRef; {
	case apierrors.IsNotFound(err):
		// The API server's repair loop may have freed it since the refusal.
		if err := retry(); !addressTaken(err) {
			return err
		}
		return fmt.Errorf("%w\n  %s", refusal, olderAllocator)
	case err != nil:
		return fmt.Errorf("%s, and its holder cannot be read: %w", refusal.Error(), err)
	case holder == nil:
		return refusal
	case holder.Namespace != ref.Namespace || holder.Name != ref.Name:
		return fmt.Errorf("%w\n  It belongs to %s %s/%s", refusal, holder.Resource, holder.Namespace, holder.Name)
	}
	return errors.Join(errAddressFreed, c.delete(ctx, path))
}
