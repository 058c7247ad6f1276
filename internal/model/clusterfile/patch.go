package clusterfile

import (
	"encoding/json"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
)

// Patch is a TOML document for containerd's configuration: text given in place, or a secret.
type Patch Value

// Reveal returns the document.
func (p Patch) Reveal() string { return Value(p).Reveal() }

// MarshalJSON writes text as a bare string, which is how older applied specs have it.
func (p Patch) MarshalJSON() ([]byte, error) {
	if p.Secret == nil {
		return json.Marshal(p.Text)
	}
	return json.Marshal(Value(p))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Patch) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.Text) == nil {
		return nil
	}
	return json.Unmarshal(data, (*Value)(p))
}

// readPatch reads a secret patch, and checks it like one that is given in place.
func (r *resolver) readPatch(ref reference, all []Patch) (string, error) {
	text, err := r.readText(ref)
	if err != nil {
		return "", err
	}
	if err := upstream.CheckSecretPatch(text, lists.Map(all, Patch.Reveal)); err != nil {
		return "", err
	}
	return text, nil
}
