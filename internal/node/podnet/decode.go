package podnet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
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

// node picks the first IPv4 pod range and internal address.
func (o *nodeObject) node() node {
	n := node{Name: o.Metadata.Name}
	for _, text := range append([]string{o.Spec.PodCIDR}, o.Spec.PodCIDRs...) {
		if p, err := netip.ParsePrefix(text); err == nil && p.Addr().Is4() {
			n.PodCIDR = p.Masked()
			break
		}
	}
	for _, a := range o.Status.Addresses {
		if ip, err := netip.ParseAddr(a.Address); err == nil && ip.Is4() && a.Type == "InternalIP" {
			n.Address = ip
			break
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
