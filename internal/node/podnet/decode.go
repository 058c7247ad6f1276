package podnet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// watchEvent is one element of a watch. Object is a Status if Type is ERROR,
// and of the watched kind otherwise.
type watchEvent struct {
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
}

// statusError is the API's refusal, as its Status object gives it.
type statusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the API answered %d: %s", e.Code, e.Message)
}

// decodeList reads a list one item at a time, since a large cluster's is
// many times the memory that this process may use. A list cut short is an error.
func (k kind[T]) decodeList(r io.Reader) (items []T, version string, err error) {
	dec := json.NewDecoder(r)
	if err := expect(dec, '{'); err != nil {
		return nil, "", err
	}
	var meta objectMeta
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return nil, "", err
		}
		switch key {
		case "metadata":
			err = dec.Decode(&meta)
		case "items":
			items, err = k.decodeItems(dec)
		default:
			err = dec.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, "", err
		}
	}
	if err := expect(dec, '}'); err != nil {
		return nil, "", err
	}
	if meta.ResourceVersion == "" {
		return nil, "", errors.New("the list has no resource version")
	}
	return items, meta.ResourceVersion, nil
}

func (k kind[T]) decodeItems(dec *json.Decoder) ([]T, error) {
	open, err := dec.Token()
	if err != nil || open == nil {
		return nil, err
	}
	if open != json.Delim('[') {
		return nil, fmt.Errorf("found %v in place of the list's items", open)
	}
	var items []T
	for dec.More() {
		item, _, err := k.decode(dec)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, expect(dec, ']')
}

func expect(dec *json.Decoder, want json.Delim) error {
	got, err := dec.Token()
	if err == nil && got != want {
		return fmt.Errorf("found %v in place of %v", got, want)
	}
	return err
}
