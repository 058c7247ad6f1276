package action

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// MakeKeys makes a new cluster's key set. Set lacks its ID and digests.
type MakeKeys struct {
	Set state.KeySet
	// Given has the digest of each CA that the file names.
	Given map[state.CA]string
}

func (a MakeKeys) Predict(_ *state.Cluster, h *state.Host) {
	a.Set.ClusterID, a.Set.Digests = "new", map[string]string{"the other keys": "new"}
	for _, ca := range state.CAs() {
		a.Set.Digests[ca.CertPath()] = cmp.Or(a.Given[ca], "new "+string(ca))
	}
	h.NewKeys = &a.Set
}

// AdvanceKeys makes the key set of a rotation's next stage. Next has the digests
// of the stage before.
type AdvanceKeys struct {
	Next  state.KeySet
	Given map[state.CA]string
}

// Predict foresees only what rules decide by: which CAs are trusted, and which sign.
func (a AdvanceKeys) Predict(_ *state.Cluster, h *state.Host) {
	digests := maps.Clone(a.Next.Digests)
	a.Next.Digests, h.NewKeys = digests, &a.Next
	r := a.Next.Rotation
	if r == nil {
		maps.DeleteFunc(digests, func(path, _ string) bool { return strings.HasPrefix(path, layout.PKI+"/"+layout.NextKeys+"/") })
		return
	}
	if r.Resumed {
		return
	}
	for _, ca := range r.CAs {
		trusted, signer, next := ca.CertPath(), ca.SignerPath(), ca.Next().CertPath()
		switch made := cmp.Or(a.Given[ca], fmt.Sprint(ca, a.Next.Serial)); r.Stage {
		case state.ReplaceStage:
			if digests[trusted] = made; digests[signer] != "" {
				digests[signer] = made
			}
			delete(digests, next)
		case state.TrustStage:
			digests[next], digests[signer], digests[trusted] = made, digests[trusted], digests[trusted]+made
		case state.SwitchStage:
			digests[signer], digests[trusted] = digests[next], digests[next]+digests[signer]
		case state.DropStage:
			digests[trusted] = digests[next]
		}
	}
}

// Enrol copies files of the key set from another host, or from the host itself,
// drops those that the set no longer has, and then records the identity.
type Enrol struct {
	Identity state.Identity
	// From is the zero value for the keys of a restore's source.
	From  netip.Addr
	Paths []string
}

func (a Enrol) Predict(_ *state.Cluster, h *state.Host) {
	h.Identity, h.NewKeys = &a.Identity, nil
	for _, path := range a.Paths {
		if h.Keys[path] = a.Identity.Digests[path]; path == layout.CACert {
			h.CA = "(the new trust file, " + h.Keys[path] + ")"
		}
	}
	maps.DeleteFunc(h.Keys, func(path, _ string) bool { return a.Identity.Digests[path] == "" })
}

// Issue makes keys on the host and has Signer certify them.
type Issue struct {
	Certificates []state.Certificate
	Signer       netip.Addr
	Lifetime     time.Duration
	// InPlace says that a running process will read them.
	InPlace bool
}

func (a Issue) Predict(_ *state.Cluster, h *state.Host) {
	for _, cert := range a.Certificates {
		end := h.Now.Add(cmp.Or(cert.Lifetime, a.Lifetime))
		issued := state.Credential{
			Certificate: cert,
			NotBefore:   h.Now,
			NotAfter:    end,
			Issuer:      h.Identity.Signer(cert.CA),
			Serial:      h.Identity.Serial,
		}
		if a.InPlace && cert.Form == state.Pair {
			issued.Serial = h.Credentials[cert.Path].Serial // it keeps its key
		}
		if cert.Form == state.Kubeconfig {
			issued.Trusts = h.Identity.Digests[cert.CA.CertPath()]
		}
		h.Credentials[cert.Path] = issued
	}
}

// Presents holds once each address, seen from the step's host, presents the
// certificate at its path, or nothing listens there.
type Presents struct{ Addresses map[string]string }

func (Presents) Predict(*state.Cluster, *state.Host) {}

// AwaitPodFiles waits until the kubelets have given every running pod the new CA
// file or, with Tokens, a token from the new key.
type AwaitPodFiles struct {
	Hosts  []netip.Addr
	Tokens bool
}

func (AwaitPodFiles) Predict(*state.Cluster, *state.Host) {}

// SettleDependents names what has been running since before pods had the new files,
// and restarts it if Restart is set.
type SettleDependents struct {
	Rotation state.Rotation
	Restart  bool
	Timeout  time.Duration
}

func (SettleDependents) Predict(*state.Cluster, *state.Host) {}

// RewriteSecrets stores every Secret anew, and fails unless etcd then has all of
// them, under Prefix, written with the named key.
type RewriteSecrets struct{ Key, Prefix string }

func (RewriteSecrets) Predict(*state.Cluster, *state.Host) {}

// ForgetClientCAs makes the API servers publish anew which CAs other servers should
// take clients from. By themselves they only ever add to that list.
type ForgetClientCAs struct{}

func (ForgetClientCAs) Predict(*state.Cluster, *state.Host) {}
