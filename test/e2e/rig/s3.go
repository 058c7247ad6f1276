//go:build e2e

package rig

import "github.com/slipway-k8s/slipway/test/fakes/s3test"

// StartS3 runs an S3 server on this machine's loopback, with a bucket named
// "backups", until the rig's test or case ends. It returns a rig whose programs use it.
func (r *Rig) StartS3() *Rig {
	r.Helper()
	return r.WithEnv(s3test.Start(r.T)...)
}
