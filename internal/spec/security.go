package spec

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/layout"
)

// Encrypts reports whether Secrets are to be encrypted in etcd.
func (s Security) Encrypts() bool { return s.EncryptSecrets == nil || *s.EncryptSecrets }

// CIS reports whether the cluster is to pass the CIS checks that can break workloads too.
func (s Security) CIS() bool { return s.Profile == "cis" }

// Given reports whether the file changes the defaults of Pod Security admission.
func (p PodSecurity) Given() bool {
	return p.Enforce+p.Audit+p.Warn != "" || len(p.ExemptNamespaces) > 0
}

var levelVersion = regexp.MustCompile(`^(latest|v1\.(0|[1-9]\d{0,2}))$`)

func (c *Cluster) checkSecurity(e *element) {
	s := &c.Security
	s.OIDC.check(e.get("oidc"))
	if s.Authentication != nil && e.get("oidc").given() {
		e.get("authentication").failKey("give oidc or authentication, not both; authentication can list several issuers")
	} else if s.Authentication != nil && s.Authentication.path == "" {
		s.Authentication.check(e.get("authentication"), c.Kubernetes)
	}
	if s.AuditPolicy != nil && s.AuditPolicy.path == "" {
		s.AuditPolicy.check(e.get("auditPolicy"))
	}
	if version := e.get("podSecurity", "version"); version.text() != "" && !levelVersion.MatchString(version.text()) {
		version.fail("must be latest or a minor such as v1.34, not %s", quote(version.text()))
	}
	for _, name := range e.get("podSecurity", "exemptNamespaces").items() {
		if len(validation.IsDNS1123Label(name.text())) > 0 {
			name.fail("%s is not the name of a namespace; patterns are not supported", quote(name.text()))
		}
	}
}

// checkComponents reports what in one components mapping would undo a key under security.
func (s Security) checkComponents(components *element) {
	for _, flag := range components.get(keyAPIServer, "args").keys() {
		if key := s.keyBehind(flag); key != "" {
			flag.failKey("--%s clashes with security.%s; remove one of them", flagName(flag), key)
		}
	}
	for _, mount := range components.get(keyAPIServer, "mounts").items() {
		target := mount.get("mountPath")
		if target.text() == "" {
			target = mount.get("hostPath")
		}
		if s.AuditPolicy != nil && target.text() == layout.AuditPolicy {
			target.fail("this would hide security.auditPolicy; remove one of them")
		}
	}
	if !s.CIS() {
		return
	}
	for _, key := range []string{keyAPIServer, keyControllerManager, keyScheduler} {
		for _, flag := range components.get(key, "args").keys() {
			if need := cisNeed(flag); need != "" {
				flag.failKey("security.profile: cis needs --%s to be %s", flagName(flag), need)
			}
		}
	}
	if profiling := components.get(keyScheduler, "config", "enableProfiling"); string(profiling.json) == "true" {
		profiling.fail("security.profile: cis needs this to be false")
	}
}

// keyBehind returns the key under security that a flag of the API server clashes with, or "".
func (s Security) keyBehind(flag *element) string {
	name := flagName(flag)
	authenticates := name == "authentication-config" || strings.HasPrefix(name, "oidc-")
	switch {
	case authenticates && s.OIDC.IssuerURL != "":
		return "oidc"
	case authenticates && s.Authentication != nil:
		return "authentication"
	case name == "audit-policy-file" && s.AuditPolicy != nil:
		return "auditPolicy"
	case !s.PodSecurity.Given():
	case name == "admission-control-config-file",
		name == "disable-admission-plugins" && listsEntry(flag, "PodSecurity"):
		return "podSecurity"
	}
	return ""
}

// listsEntry says whether one of a flag's values has an entry between its commas.
func listsEntry(flag *element, entry string) bool {
	return slices.ContainsFunc(flag.oneOrMany(), func(value *element) bool {
		return slices.Contains(strings.Split(value.text(), ","), entry)
	})
}

// cisMinimums are the least that the benchmark accepts for the audit log.
var cisMinimums = map[string]int{"audit-log-maxage": 30, "audit-log-maxbackup": 10, "audit-log-maxsize": 100}

// cisNeed says what the benchmark wants of a flag that falls short, or "".
func cisNeed(flag *element) string {
	var value string
	for _, item := range flag.oneOrMany() {
		value = item.text()
	}
	name := flagName(flag)
	number, _ := strconv.Atoi(value) // what is no number falls short
	switch {
	case (name == "profiling" || name == "service-account-extend-token-expiration") && value != "false":
		return "false"
	case (name == "audit-log-path" || name == "audit-policy-file" || name == "kubelet-certificate-authority") && value == "":
		return "set"
	case name == "enable-admission-plugins" && value == "":
		return "set, so that NodeRestriction stays on"
	case name == "disable-admission-plugins" && listsEntry(flag, "NodeRestriction"):
		return "without NodeRestriction"
	case cisMinimums[name] > 0 && number < cisMinimums[name]:
		return "at least " + strconv.Itoa(cisMinimums[name])
	}
	return ""
}

// security reads the local files that the keys name.
func (r *resolver) security(c *Cluster) {
	s := &c.Security
	r.certificates(&s.OIDC.CACert, reference{field: "security.oidc.caCert"})
	if a := s.Authentication; a != nil && a.path != "" {
		check := func(a *Authentication, e *element) { a.check(e, c.Kubernetes) }
		if read, ok := readLocalFile(r, "security.authentication", a.path, check); ok {
			s.Authentication = read
		}
	}
	if p := s.AuditPolicy; p != nil && p.path != "" {
		if read, ok := readLocalFile(r, "security.auditPolicy", p.path, (*AuditPolicy).check); ok {
			s.AuditPolicy = read
		}
	}
}

// unread reports whether a local file is yet to be read.
func (s Security) unread() bool {
	return pemPath(s.OIDC.CACert) != "" || s.Authentication != nil && s.Authentication.path != "" || s.AuditPolicy != nil && s.AuditPolicy.path != ""
}
