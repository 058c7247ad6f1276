package clusterfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
)

const recordFormat = 1

// record is the applied spec as hosts store it.
type record struct {
	Format  int     `json:"format"`
	Cluster Cluster `json:"cluster"`
	// Contents holds what is in the files that are not secret, by digest. In
	// Cluster such a file has the digest for its text, so a file that every
	// node gets is stored once, and need not be UTF-8.
	Contents map[string][]byte `json:"contents,omitempty"`
	// AddressNames has the host name that a node's address came from, if any.
	AddressNames map[netip.Addr]string `json:"addressNames,omitempty"`
}

// Record returns the cluster as it is stored on hosts. It has the resolved
// nodes, certificates, the content of files that are not secret, and secrets as
// the file refers to them. It has nothing of the workstation (ssh, bundles, artifacts, local
// paths) or of the order of nodes, so equal clusters give equal bytes.
func (c *Cluster) Record() ([]byte, error) {
	if c.unread() {
		return nil, errors.New("cannot record a cluster before its source files are read")
	}
	r := record{Format: recordFormat, Cluster: *c, Contents: map[string][]byte{}, AddressNames: map[netip.Addr]string{}}
	for _, n := range c.Nodes {
		if n.addressName != "" {
			r.AddressNames[n.IP()] = n.addressName
		}
	}
	r.Cluster.Bundles, r.Cluster.Artifacts = nil, Artifacts{}
	r.Cluster.Groups = maps.Clone(c.Groups)
	r.Cluster.Nodes = slices.SortedFunc(slices.Values(c.Nodes), func(a, b Node) int { return a.IP().Compare(b.IP()) })
	for i := range r.Cluster.Nodes {
		r.Cluster.Nodes[i].Retired = false // Only the source says that.
	}

	digests := map[string]string{}
	store := func(text string) string {
		digest, ok := digests[text]
		if !ok {
			content := []byte(text)
			digest = fmt.Sprintf("sha256:%x", sha256.Sum256(content))
			digests[text], r.Contents[digest] = digest, content
		}
		return digest
	}
	r.Cluster.editSettings(func(s *Settings) {
		*s = s.overlay(Settings{})
		s.SSH = SSH{}
	})
	r.Cluster.cloneUserWorkloads()
	r.Cluster.eachPart(func(part hostPart) {
		for _, f := range part.files {
			f.Source = ""
			if f.Content.Secret == nil {
				f.Content.Text = store(f.Content.Text)
			}
		}
	})
	r.Cluster.Components.KubeProxy = c.Components.KubeProxy
	return json.Marshal(r)
}

// unread reports whether a local file whose content belongs in the record is yet to be read.
func (c *Cluster) unread() bool {
	isPath := func(pem string) bool { return certs.LocalPath(pem) != "" }
	pems := []string{c.Trust.CABundle, c.PKI.ClusterCA.Cert, c.PKI.EtcdCA.Cert, c.PKI.FrontProxyCA.Cert, c.PKI.Vault.CACert}
	c.eachSettings(func(s *Settings) {
		for _, registry := range s.Runtime.Registries {
			pems = append(pems, registry.CACert)
		}
	})
	hasSource := false
	c.eachPart(func(part hostPart) {
		hasSource = hasSource || slices.ContainsFunc(part.files, func(f *File) bool { return f.Source != "" })
	})
	return hasSource && !c.resolved ||
		slices.ContainsFunc(pems, isPath) ||
		slices.ContainsFunc(c.Addons, func(a Addon) bool { return a.Values.LocalPath() != "" }) ||
		slices.ContainsFunc(c.StaticPods, func(p OwnPod) bool { return p.Manifest.LocalPath() != "" }) ||
		c.Security.Unread()
}

// ParseRecord reads what Record wrote. The nodes come in the order of their
// addresses, and secrets have no value until Resolve reads them.
func ParseRecord(data []byte) (*Cluster, error) { return parseRecord(data, true) }

// ParseKnown is ParseRecord for a program that rolls nothing of the spec out. It passes over the keys of a later Slipway.
func ParseKnown(data []byte) (*Cluster, error) { return parseRecord(data, false) }

func parseRecord(data []byte, strict bool) (*Cluster, error) {
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("read the applied spec: %w", err)
	}
	if header.Format != recordFormat {
		return nil, fmt.Errorf("the applied spec has format %d, and this Slipway reads format %d", header.Format, recordFormat)
	}
	var r record
	decoder := json.NewDecoder(bytes.NewReader(data))
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&r); err != nil {
		return nil, fmt.Errorf("read the applied spec, which a newer Slipway may have written: %w", err)
	}

	// Record writes no login, and a host has no say in how this machine logs in.
	r.Cluster.editSettings(func(s *Settings) { s.SSH = SSH{} })

	for i, n := range r.Cluster.Nodes {
		r.Cluster.Nodes[i].addressName = r.AddressNames[n.IP()]
	}

	texts := make(map[string]string, len(r.Contents))
	for digest, content := range r.Contents {
		texts[digest] = string(content)
	}
	var err error
	r.Cluster.eachPart(func(part hostPart) {
		for _, f := range part.files {
			text, ok := texts[f.Content.Text]
			if !ok && f.Content.Secret == nil {
				err = fmt.Errorf("the applied spec lacks the content of %s", f.Path)
			}
			f.Content.Text = text
		}
	})
	if err != nil {
		return nil, err
	}
	return &r.Cluster, nil
}
