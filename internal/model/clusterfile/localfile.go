package clusterfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// localFile is part of a configuration that is given in place or as a file. Its
// path is empty once the rest is filled in.
type localFile struct{ path string }

// readLocalFile decodes and checks a local file as strictly as the cluster file. Its problems are
// reported at the field that names it, each with its position in the local file.
func readLocalFile[T any](r *resolver, field, path string, check func(*T, *yamltree.Element)) (*T, bool) {
	at := reference{field: field}
	text, err := r.read(reference{path: path})
	if err != nil {
		r.report(at, err)
		return nil, false
	}
	out := new(T)
	document, err := readDocument([]byte(text))
	if err == nil {
		root := yamltree.NewRoot(document, fileSchema)
		root.Decode(out)
		check(out, root)
		err = root.Problems().Err()
	}
	if problems, ok := errors.AsType[Problems](err); ok {
		var all []error
		for _, p := range problems {
			p.Message = strings.TrimSuffix(p.Message, adviceInit)
			all = append(all, fmt.Errorf("%s:%s", path, p))
		}
		err = errors.Join(all...)
	}
	r.report(at, err)
	return out, err == nil
}

// security reads the local files that the security section names.
func (r *resolver) security(c *Cluster) {
	s := &c.Security
	r.certificates(&s.OIDC.CACert, reference{field: "security.oidc.caCert"})
	if a := s.Authentication; a != nil && a.LocalPath() != "" {
		check := func(a *security.Authentication, e *yamltree.Element) { a.Check(e, c.Kubernetes) }
		if read, ok := readLocalFile(r, "security.authentication", a.LocalPath(), check); ok {
			s.Authentication = read
		}
	}
	if p := s.AuditPolicy; p != nil && p.LocalPath() != "" {
		if read, ok := readLocalFile(r, "security.auditPolicy", p.LocalPath(), (*security.AuditPolicy).Check); ok {
			s.AuditPolicy = read
		}
	}
}
