//go:build e2e

package rig

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	clientcmd "k8s.io/client-go/tools/clientcmd/api/v1"
)

// Kube is kubectl with one user's kubeconfig.
type Kube struct {
	// CA, Cert and Key are the kubeconfig's, in PEM.
	CA, Cert, Key string
	config        string
	rig           *Rig
}

// Kube gets a kubeconfig from slipway kubeconfig: without flags, an administrator's.
func (r *Rig) Kube(flags ...string) Kube {
	r.Helper()
	path := filepath.Join(r.newFolder("kube"), "config")
	r.NoError(os.WriteFile(path, []byte(r.Slipway(append([]string{"kubeconfig"}, flags...)...).OK()), 0o600))
	config := readYAML[clientcmd.Config](r, path)
	if len(config.Clusters) != 1 || len(config.AuthInfos) != 1 {
		r.Fatalf("the kubeconfig has %d clusters and %d users, want one of each", len(config.Clusters), len(config.AuthInfos))
	}
	// Only the lab's own namespaces lead to its hosts' addresses. From here, those belong to someone else.
	if server := config.Clusters[0].Cluster.Server; !strings.HasPrefix(server, "https://127.0.0.1:") {
		r.Fatalf("the kubeconfig leads to %s, outside the lab: give the file the lab's api.externalURL", server)
	}
	user := config.AuthInfos[0].AuthInfo
	return Kube{string(config.Clusters[0].Cluster.CertificateAuthorityData), string(user.ClientCertificateData), string(user.ClientKeyData), path, r}
}

// Run runs kubectl, expects success, and returns its stdout.
func (k Kube) Run(args ...string) string {
	k.rig.Helper()
	return k.Try(args...).OK()
}

// Try runs kubectl.
func (k Kube) Try(args ...string) Result {
	k.rig.Helper()
	return k.rig.WithEnv("KUBECONFIG="+k.config).Local(programs.kubectl, args...)
}

// Apply makes or updates objects, which must have their apiVersion and kind. It
// retries, since a new cluster takes no pod until it has its service account.
func (k Kube) Apply(objects ...runtime.Object) {
	r := k.rig.WithEnv("KUBECONFIG=" + k.config)
	r.Helper()
	var stream bytes.Buffer
	for _, object := range objects {
		r.NoError(json.NewEncoder(&stream).Encode(object))
	}
	r.Eventually("the API to take the objects", func() error {
		return r.run(r.ctx, bytes.NewReader(stream.Bytes()), programs.kubectl, "apply", "--server-side", "--validate=false", "--filename=-").Err()
	})
}

// CurlOptions puts the user's credentials on a host, and returns the options
// with which Curl presents them and trusts the cluster's CA alone.
func (k Kube) CurlOptions(h Host) []string {
	k.rig.Helper()
	dir := Scratch + "/" + filepath.Base(filepath.Dir(k.config))
	h.Write(dir+"/ca.crt", k.CA)
	h.Write(dir+"/user.pem", k.Cert+k.Key)
	return []string{"--cacert", dir + "/ca.crt", "--cert", dir + "/user.pem"}
}

// Get returns what kubectl get prints for the arguments.
func Get[T any](k Kube, args ...string) T {
	k.rig.Helper()
	value, err := TryGet[T](k, args...)
	k.rig.NoError(err)
	return value
}

// TryGet is Get for an API that may not answer.
func TryGet[T any](k Kube, args ...string) (T, error) {
	k.rig.Helper()
	var value T
	res := k.Try(append([]string{"get", "--output=json", "--request-timeout=20s"}, args...)...)
	if err := res.Err(); err != nil {
		return value, err
	}
	err := json.Unmarshal([]byte(res.Stdout), &value)
	return value, err
}
