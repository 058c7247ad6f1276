package kube

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestApplyOfAServiceWhoseAddressIsTaken(t *testing.T) {
	const taken = "provided IP is already allocated"
	dns := state.ObjectRef{Kind: "Service", Namespace: "kube-system", Name: "kube-dns"}
	heldBy := func(name string) string {
		return `{"spec": {"parentRef": {"resource": "services", "namespace": "kube-system", "name": "` + name + `"}}}`
	}
	for name, c := range map[string]struct {
		// refusals is how many applies fail, and code and address answer for the IPAddress.
		refusals, code     int
		address, want      string
		permanent, deletes bool
	}{
		"by an attempt that was cut short": {9, 200, heldBy("kube-dns"), "cut short", false, true},
		"by another Service":               {9, 200, heldBy("other"), taken + "\n  It belongs to services kube-system/other", true, false},
		"by the older allocator":           {9, 404, "", taken + "\n  " + olderAllocator, true, false},
		"until a moment ago":               {1, 404, "", "<nil>", false, false},
		"by what cannot be read":           {9, 500, "", taken + ", and its holder cannot be read", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			var applies atomic.Int64
			var deleted atomic.Bool
			err := serve(t, func(req *http.Request) (int, string) {
				switch {
				case req.Method == http.MethodPatch && applies.Add(1) <= int64(c.refusals):
					return 422, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 422, "reason": "Invalid", "message": "` + taken + `"}`
				case req.Method == http.MethodDelete:
					deleted.Store(strings.HasSuffix(req.URL.Path, "/ipaddresses/10.96.0.10"))
				case req.Method == http.MethodGet && c.code != 200:
					return status(c.code)
				case req.Method == http.MethodGet:
					return 200, c.address
				}
				return 200, "{}"
			}).Apply(t.Context(), dns, []byte(`{"spec": {"clusterIP": "10.96.0.10"}}`))
			if !strings.Contains(fmt.Sprint(err), c.want) || Permanent(err) != c.permanent || deleted.Load() != c.deletes {
				t.Errorf("got %v, permanent %v, deleted %v", err, Permanent(err), deleted.Load())
			}
		})
	}
}

func TestOnlyARefusedAddressIsPermanent(t *testing.T) {
	for cause, permanent := range map[string]bool{
		"etcdserver: request timed out":                         false,
		"context deadline exceeded":                             false,
		"allocator not ready":                                   false,
		"provided IP is already allocated":                      true,
		"the provided network does not match the current range": true,
	} {
		invalid := field.Invalid(field.NewPath("spec", "clusterIPs"), "10.96.0.10", "failed to allocate IP 10.96.0.10: "+cause)
		err := apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "kube-dns", field.ErrorList{invalid})
		if Permanent(err) != permanent {
			t.Errorf("%s: permanent is %v", cause, !permanent)
		}
	}
}
