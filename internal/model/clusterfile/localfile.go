package clusterfile

import (
	"errors"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// readLocalFile fills in a document that is given as a local file, and leaves any other alone. It reads the file as
// strictly as the cluster file, and then calls check unless that is nil. Problems are reported at the field that
// names the file, each with its position there.
func readLocalFile[T interface{ LocalPath() string }](r *resolver, field string, into *T, check func(*T, *yamltree.Element)) {
	if into == nil || (*into).LocalPath() == "" {
		return
	}
	at, path := reference{field: field}, (*into).LocalPath()
	text, err := r.read(reference{path: path})
	if err != nil {
		r.report(at, err)
		return
	}
	var read T
	document, err := yamltree.ReadOne([]byte(text), "the file is empty")
	if err == nil {
		root := yamltree.NewRoot(document, fileSchema)
		root.Decode(&read)
		if check != nil {
			check(&read, root)
		}
		err = root.Problems().Err()
	}
	if problems, ok := errors.AsType[Problems](err); ok {
		err = errors.Join(lists.Map(problems, func(p yamltree.Problem) error { return fmt.Errorf("%s:%s", path, p) })...)
	}
	r.report(at, err)
	if err == nil {
		*into = read
	}
}

// security reads the local files that the security section names.
func (r *resolver) security(c *Cluster) {
	s := &c.Security
	r.certificates(&s.OIDC.CACert, reference{field: "security.oidc.caCert"})
	check := func(a *security.Authentication, e *yamltree.Element) { a.Check(e, c.Kubernetes) }
	readLocalFile(r, "security.authentication", s.Authentication, check)
	readLocalFile(r, "security.auditPolicy", s.AuditPolicy, (*security.AuditPolicy).Check)
}
