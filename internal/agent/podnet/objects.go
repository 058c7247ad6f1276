package podnet

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
)

// kind is a resource of the API, of whose objects a T is kept.
type kind[T keyed] struct {
	// name is for people. group and plural make up its URL.
	name, group, plural string
	// decode reads one object, and also returns its resource version.
	decode func(*json.Decoder) (T, string, error)
}

// path is where the objects of a namespace are, or with "" all.
func (k kind[T]) path(namespace string) string {
	if namespace == "" {
		return k.group + "/" + k.plural
	}
	return k.group + "/namespaces/" + namespace + "/" + k.plural
}

// object is what all kinds have.
type object struct {
	Metadata objectMeta `json:"metadata"`
}

func (o *object) version() string { return o.Metadata.ResourceVersion }

type objectMeta struct {
	Namespace       string            `json:"namespace"`
	Name            string            `json:"name"`
	UID             string            `json:"uid"`
	ResourceVersion string            `json:"resourceVersion"`
	Labels          map[string]string `json:"labels"`
	Annotations     struct {
		Tunnel tunnelWish `json:"slipway/tunnel"`
		// Mirror is the UID of the static pod that a Pod stands for.
		Mirror string `json:"kubernetes.io/config.mirror"`
	} `json:"annotations"`
}

// decoder makes a kind's decode from the function that picks what is kept.
func decoder[O interface{ version() string }, T any](keep func(O) T) func(*json.Decoder) (T, string, error) {
	return func(dec *json.Decoder) (kept T, version string, err error) {
		var decoded *O
		if err := dec.Decode(&decoded); err != nil || decoded == nil {
			return kept, "", cmp.Or(err, errors.New("found null in place of an object"))
		}
		return keep(*decoded), (*decoded).version(), nil
	}
}

// The kinds that NetworkPolicy needs.
var (
	policyKind = kind[netpolicy.Policy]{
		"NetworkPolicies", "/apis/networking.k8s.io/v1", "networkpolicies", decoder((*policyObject).policy),
	}
	podKind       = kind[netpolicy.Pod]{"Pods", "/api/v1", "pods", decoder((*podObject).pod)}
	namespaceKind = kind[netpolicy.Namespace]{"Namespaces", "/api/v1", "namespaces", decoder((*object).namespace)}
)

func (o *object) namespace() netpolicy.Namespace {
	return netpolicy.Namespace{Name: o.Metadata.Name, Labels: o.Metadata.Labels}
}

type policyObject struct {
	object
	Spec netpolicy.Spec `json:"spec"`
}

func (o *policyObject) policy() netpolicy.Policy {
	return netpolicy.Policy{Namespace: o.Metadata.Namespace, Name: o.Metadata.Name, Version: o.Metadata.ResourceVersion, Spec: o.Spec}
}

// podObject is the part of a Pod that is decoded.
type podObject struct {
	object
	Spec struct {
		HostNetwork    bool        `json:"hostNetwork"`
		Containers     []container `json:"containers"`
		InitContainers []container `json:"initContainers"`
	} `json:"spec"`
	Status struct {
		Phase  string `json:"phase"`
		PodIPs []struct {
			IP string `json:"ip"`
		} `json:"podIPs"`
	} `json:"status"`
}

type container struct {
	Ports         []netpolicy.NamedPort `json:"ports"`
	RestartPolicy string                `json:"restartPolicy"`
}

func (o *podObject) pod() netpolicy.Pod {
	meta := o.Metadata
	pod := netpolicy.Pod{Namespace: meta.Namespace, Name: meta.Name, UID: cmp.Or(meta.Annotations.Mirror, meta.UID), Labels: meta.Labels}
	if ended := o.Status.Phase == "Succeeded" || o.Status.Phase == "Failed"; ended || o.Spec.HostNetwork {
		return pod
	}
	for _, listed := range o.Status.PodIPs {
		if addr, err := netip.ParseAddr(listed.IP); err == nil {
			pod.Addresses = append(pod.Addresses, addr)
		}
	}
	sidecars := slices.DeleteFunc(o.Spec.InitContainers, func(c container) bool { return c.RestartPolicy != "Always" })
	for _, c := range slices.Concat(o.Spec.Containers, sidecars) {
		pod.Ports = append(pod.Ports, slices.DeleteFunc(c.Ports, func(p netpolicy.NamedPort) bool { return p.Name == "" })...)
	}
	return pod
}
