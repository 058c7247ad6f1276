package security

import (
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// localFile is part of a document that is given in place or as a file.
type localFile struct{ path string }

// LocalPath is the file that holds the document. It is empty once the rest is filled in.
func (f localFile) LocalPath() string { return f.path }

// Unread reports whether a local file is yet to be read.
func (s Security) Unread() bool {
	authentication := s.Authentication != nil && s.Authentication.path != ""
	auditPolicy := s.AuditPolicy != nil && s.AuditPolicy.path != ""
	return authentication || auditPolicy || certs.LocalPath(s.OIDC.CACert) != ""
}

// ReadAuthentication reads the document, or the path of its file.
func ReadAuthentication(e *yamltree.Element) *Authentication {
	a := &Authentication{}
	readInlineOrPath(e, a, &a.localFile)
	return a
}

// ReadAuditPolicy reads the policy, or the path of its file.
func ReadAuditPolicy(e *yamltree.Element) *AuditPolicy {
	p := &AuditPolicy{}
	readInlineOrPath(e, p, &p.localFile)
	return p
}

// readInlineOrPath fills in out, or the file that it embeds.
func readInlineOrPath[T any](e *yamltree.Element, out *T, file *localFile) {
	if !e.Is(yaml.ScalarNode) {
		e.DecodeStruct(out)
	} else {
		file.path = validate.ReadLocalPath(e)
	}
}

// ReadNamespaces reads a list in which an item may be empty.
func ReadNamespaces(e *yamltree.Element) Namespaces {
	e.Expect(yaml.SequenceNode, "a list")
	var names Namespaces
	for _, item := range e.Items() {
		item.Expect(yaml.ScalarNode, "text")
		names = append(names, item.ReadText())
	}
	return names
}
