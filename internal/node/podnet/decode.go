package podnet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
)

type objectMeta struct {
	Name            string `json:"name"`
	ResourceVersion string `json:"resourceVersion"`
}

// nodeObject is the part of a Node that is decoded.
type nodeObject struct {
	Metadata objectMeta `json:"metadata"`
	Spec     struct {
		PodCIDR  string   `json:"podCIDR"`
		PodCIDRs []string `json:"podCIDRs"`
	} `json:"spec"`
	Status struct {
		Addresses []struct {
			Type    string `json:"type"`
			Address string `json:"address"`
		} `json:"addresses"`
	} `json:"status"`
}

// node picks the first pod range and internal address of each family.
func (o *nodeObject) node() node {
	n := node{Name: o.Metadata.Name}
	for _, text := range slices.Backward(append([]string{o.Spec.PodCIDR}, o.Spec.PodCIDRs...)) {
		if p, err := netip.ParsePrefix(text); err == nil && p.Addr().Is4() {
			n.PodCIDR = p.Masked()
		} else if err == nil {
			n.PodCIDR6 = p.Masked()
		}
	}
	for _, a := range slices.Backward(o.Status.Addresses) {
		switch ip, err := netip.ParseAddr(a.Address); {
		case err != nil || a.Type != "InternalIP":
		case ip.Is4():
			n.Address = ip
		default:
			n.Address6 = ip
		}
	}
	return n
}

// watchEvent is one element of a watch. Object is a Status if Type is ERROR,
// and a Node otherwise.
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

// decodeList reads a NodeList one item at a time, since a large cluster's is
// many times the memory that this process may use. A list cut short is an error.
func decodeList(r io.Reader) (nodes []node, version string, err error) {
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
			nodes, err = decodeItems(dec)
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
	return nodes, meta.ResourceVersion, nil
}

func decodeItems(dec *json.Decoder) ([]node, error) {
	open, err := dec.Token()
	if err != nil || open == nil {
		return nil, err
	}
	if open != json.Delim('[') {
		return nil, fmt.Errorf("found %v in place of the list's items", open)
	}
	var nodes []node
	for dec.More() {
		var item nodeObject
		if err := dec.Decode(&item); err != nil {
			return nil, err
		}
		nodes = append(nodes, item.node())
	}
	return nodes, expect(dec, ']')
}

func expect(dec *json.Decoder, want json.Delim) error {
	got, err := dec.Token()
	if err == nil && got != want {
		return fmt.Errorf("found %v in place of %v", got, want)
	}
	return err
}
