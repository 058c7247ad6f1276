package kube

import (
	"context"
	"net/netip"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const systemLeases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"

// ProvenTenure is longer than a controller manager takes to start its controllers.
const ProvenTenure = 5 * time.Second

func (c *Client) readLeaders(ctx context.Context, api *state.API) error {
	list, err := get[coordinationv1.LeaseList](ctx, c, systemLeases)
	api.Leaders = map[string]string{}
	for _, lease := range list.Items {
		if holder := lease.Spec.HolderIdentity; holder != nil {
			api.Leaders[lease.Name] = *holder
		}
		if holder, held := tenure(lease.Spec); lease.Name == release.ControllerManager {
			api.NewLeader = holder != "" && held < ProvenTenure
		}
	}
	return err
}

// ReleaseLease frees a lease if the given holder still has it. The caller must
// know that the holder's process has ended.
func (c *Client) ReleaseLease(ctx context.Context, name, holder string) error {
	lease, err := get[coordinationv1.Lease](ctx, c, systemLeases, name)
	if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity != holder {
		return ignoreNotFound(err)
	}
	var patch coordinationv1.Lease
	patch.ResourceVersion, patch.Spec.HolderIdentity = lease.ResourceVersion, new("")
	return c.rest.Patch(types.MergePatchType).AbsPath(systemLeases, name).Body([]byte(yamltree.ToJSON(patch))).Do(ctx).Error()
}

// Tenure says who holds a lease, and for how long it has been renewing it.
func (c *Client) Tenure(ctx context.Context, name string) (holder string, _ time.Duration, _ error) {
	lease, err := get[coordinationv1.Lease](ctx, c, systemLeases, name)
	holder, held := tenure(lease.Spec)
	return holder, held, ignoreNotFound(err)
}

func tenure(spec coordinationv1.LeaseSpec) (holder string, _ time.Duration) {
	if spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.AcquireTime == nil || spec.RenewTime == nil {
		return "", 0
	}
	return *spec.HolderIdentity, spec.RenewTime.Sub(spec.AcquireTime.Time)
}

// Endpoints lists the API servers behind the kubernetes Service.
func (c *Client) Endpoints(ctx context.Context) ([]netip.Addr, error) {
	slice, err := get[discoveryv1.EndpointSlice](ctx, c, "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes")
	var addrs []netip.Addr
	for _, endpoint := range slice.Endpoints {
		for _, text := range endpoint.Addresses {
			if addr, err := netip.ParseAddr(text); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs, ignoreNotFound(err)
}

// Heartbeats says when each Node last reported.
func (c *Client) Heartbeats(ctx context.Context) (map[string]time.Time, error) {
	list, err := get[coordinationv1.LeaseList](ctx, c, "/apis/coordination.k8s.io/v1/namespaces", corev1.NamespaceNodeLease, "leases")
	heard := map[string]time.Time{}
	for _, lease := range list.Items {
		if lease.Spec.RenewTime != nil {
			heard[lease.Name] = lease.Spec.RenewTime.Time
		}
	}
	return heard, err
}
