// Package suite keeps in go.mod what Kubernetes' end-to-end tests need. They are built with go test -c.
package suite

import _ "k8s.io/kubernetes/test/e2e" // the suite itself
