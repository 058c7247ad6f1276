package component

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const (
	authenticationPath = layout.Config + "/authentication.yaml"
	admissionPath      = layout.Config + "/admission.yaml"
	// etcdAccount owns etcd's data folder, as the CIS benchmark asks. etcd itself runs as root.
	etcdAccount = "etcd"
)

// anonymousPaths are read without credentials: by health checks, and by kubeadm's token discovery.
var anonymousPaths = []string{"/healthz", "/livez", "/readyz", "/api/v1/namespaces/kube-public/configmaps/cluster-info"}

// secure gives the API server the files and flags for the keys under security, and returns the mounts that those need.
// None of the files is live. The API server could reload the one for authentication, but it only logs a bad one,
// where a restart is seen to fail.
func (c *Component) secure(h Host, f flags) []mount {
	s := h.Cluster.Security
	c.Files = append(c.Files, file(layout.AuditPolicy, 0o600, auditPolicyFile(s.AuditPolicy)))
	mounts := []mount{fileMount("audit-policy", layout.AuditPolicy), dirMount("audit-logs", layout.AuditLogs, false)}
	if a := s.Authenticators(); a != nil {
		c.Files = append(c.Files, file(authenticationPath, 0o600, authenticationFile(*a, release.MinorOf(h.artifact(APIServer).Version))))
		mounts = append(mounts, fileMount("authentication", authenticationPath))
		f["authentication-config"] = authenticationPath
	}
	if s.PodSecurity.Given() {
		c.Files = append(c.Files, file(admissionPath, 0o600, admissionFile(s.PodSecurity)))
		mounts = append(mounts, fileMount("admission", admissionPath))
		f["admission-control-config-file"] = admissionPath
	}
	if s.CIS() {
		f["service-account-extend-token-expiration"] = "false"
	}
	return mounts
}

func managedYAML[T any](v T) []byte {
	return append([]byte("# "+managedNotice+"\n"), encode.YAML(v)...)
}

func auditPolicyFile(user *security.AuditPolicy) []byte {
	if user == nil {
		return []byte(auditPolicy)
	}
	policy := *user
	policy.APIVersion, policy.Kind = "audit.k8s.io/v1", "Policy"
	return managedYAML(policy)
}

func authenticationFile(a security.Authentication, minor int) []byte {
	const firstWithV1 = 34
	a.APIVersion, a.Kind = "apiserver.config.k8s.io/v1", "AuthenticationConfiguration"
	if minor < firstWithV1 {
		a.APIVersion += "beta1"
	}
	if a.Anonymous != nil && len(a.Anonymous.Conditions) > 0 {
		open := slices.Clone(a.Anonymous.Conditions)
		for _, path := range anonymousPaths {
			if needed := (security.AnonymousPath{Path: path}); !slices.Contains(open, needed) {
				open = append(open, needed)
			}
		}
		a.Anonymous = &security.Anonymous{Enabled: true, Conditions: open}
	}
	return managedYAML(a)
}

func admissionFile(p security.PodSecurity) []byte {
	type podSecurity struct {
		metav1.TypeMeta
		Defaults   map[string]string   `json:"defaults"`
		Exemptions map[string][]string `json:"exemptions"`
	}
	type plugin struct {
		Name          string      `json:"name"`
		Configuration podSecurity `json:"configuration"`
	}
	defaults := map[string]string{}
	for mode, level := range map[string]string{"enforce": p.Enforce, "audit": p.Audit, "warn": p.Warn} {
		defaults[mode], defaults[mode+"-version"] = cmp.Or(level, "privileged"), cmp.Or(p.Version, "latest")
	}
	// kube-proxy and the mirrors of static pods are privileged.
	exempt := append([]string{metav1.NamespaceSystem}, p.ExemptNamespaces...)
	slices.Sort(exempt)
	return managedYAML(struct {
		metav1.TypeMeta
		Plugins []plugin `json:"plugins"`
	}{
		metav1.TypeMeta{APIVersion: "apiserver.config.k8s.io/v1", Kind: "AdmissionConfiguration"},
		[]plugin{{"PodSecurity", podSecurity{
			metav1.TypeMeta{APIVersion: "pod-security.admission.config.k8s.io/v1", Kind: "PodSecurityConfiguration"},
			defaults, map[string][]string{"namespaces": slices.Compact(exempt)},
		}}},
	})
}

// trustMounts show the host's CA certificates to a component that calls out.
func (h Host) trustMounts() []mount {
	return lists.Map(h.System.TrustDirs, func(dir string) mount { return dirMount(strings.ReplaceAll(dir[1:], "/", "-"), dir, true) })
}

// trusting adds trust.caBundle to a component's settings. A Go program reads the
// system's folders of certificates as well as SSL_CERT_FILE, so the file holds
// only the extra ones, and an update of the system's restarts nothing.
func (h Host) trusting(user clusterfile.StaticPod) clusterfile.StaticPod {
	bundle := h.Cluster.Trust.CABundle
	if bundle == "" {
		return user
	}
	env := map[string]clusterfile.Value{"SSL_CERT_FILE": {Text: layout.ExtraCAs}}
	maps.Copy(env, user.Env)
	user.Env = env
	user.Files = append(slices.Clone(user.Files), clusterfile.File{
		Name: "slipway-extra-ca", Path: layout.ExtraCAs, Mode: 0o644, Content: clusterfile.Value{Text: bundle},
	})
	return user
}
