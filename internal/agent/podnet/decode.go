package podnet

import (
	"cmp"
	"encoding/json"
	"errors"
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
