package security

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Encrypts reports whether Secrets are to be encrypted in etcd.
func (s Security) Encrypts() bool { return s.EncryptSecrets == nil || *s.EncryptSecrets }

// CIS reports whether the cluster is to pass the CIS checks that can break workloads too.
func (s Security) CIS() bool { return s.Profile == "cis" }

// Given reports whether the file changes the defaults of Pod Security admission.
func (p PodSecurity) Given() bool {
	return p.Enforce+p.Audit+p.Warn != "" || len(p.ExemptNamespaces) > 0
}

// Unread reports whether a local file is yet to be read.
func (s Security) Unread() bool {
	authentication := s.Authentication != nil && s.Authentication.LocalPath() != ""
	auditPolicy := s.AuditPolicy != nil && s.AuditPolicy.LocalPath() != ""
	return authentication || auditPolicy || certs.LocalPath(s.OIDC.CACert) != ""
}

var levelVersion = regexp.MustCompile(`^(latest|v1\.(0|[1-9]\d{0,2}))$`)

// Check checks the section for a Kubernetes version, and normalises it. What is given as a local file is
// left for whoever reads that file.
func (s *Security) Check(e *yamltree.Element, kubernetes release.Version) {
	s.OIDC.check(e.Get("oidc"))
	if s.Authentication != nil && e.Get("oidc").Given() {
		e.Get("authentication").FailKey("give oidc or authentication, not both; authentication can list several issuers")
	} else if s.Authentication != nil && s.Authentication.LocalPath() == "" {
		s.Authentication.Check(e.Get("authentication"), kubernetes)
	}
	if s.AuditPolicy != nil && s.AuditPolicy.LocalPath() == "" {
		s.AuditPolicy.Check(e.Get("auditPolicy"))
	}
	if version := e.Get("podSecurity", "version"); version.Text() != "" && !levelVersion.MatchString(version.Text()) {
		version.Fail("must be latest or a minor such as v1.34, not %s", yamltree.Quote(version.Text()))
	}
	for _, name := range e.Get("podSecurity", "exemptNamespaces").Items() {
		if len(validation.IsDNS1123Label(name.Text())) > 0 {
			name.Fail("%s is not the name of a namespace; patterns are not supported", yamltree.Quote(name.Text()))
		}
	}
}

// CheckComponents reports what in one components mapping would undo a key under security.
func (s Security) CheckComponents(components *yamltree.Element) {
	for _, flag := range components.Get("apiServer", "args").Keys() {
		if key := s.clashingKey(flag); key != "" {
			flag.FailKey("--%s clashes with security.%s; remove one of them", owned.FlagName(flag), key)
		}
	}
	for _, mount := range components.Get("apiServer", "mounts").Items() {
		target := mount.Get("mountPath")
		if target.Text() == "" {
			target = mount.Get("hostPath")
		}
		if s.AuditPolicy != nil && target.Text() == layout.AuditPolicy {
			target.Fail("this would hide security.auditPolicy; remove one of them")
		}
	}
	if !s.CIS() {
		return
	}
	for _, key := range []string{"apiServer", "controllerManager", "scheduler"} {
		for _, flag := range components.Get(key, "args").Keys() {
			if need := cisRequirement(flag); need != "" {
				flag.FailKey("security.profile: cis needs --%s to be %s", owned.FlagName(flag), need)
			}
		}
	}
	if profiling := components.Get("scheduler", "config", "enableProfiling"); string(profiling.JSON) == "true" {
		profiling.Fail("security.profile: cis needs this to be false")
	}
}

// clashingKey returns the key under security that a flag of the API server clashes with, or "".
func (s Security) clashingKey(flag *yamltree.Element) string {
	name := owned.FlagName(flag)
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
func listsEntry(flag *yamltree.Element, entry string) bool {
	return slices.ContainsFunc(flag.OneOrMany(), func(value *yamltree.Element) bool {
		return slices.Contains(strings.Split(value.Text(), ","), entry)
	})
}

// cisMinimums are the least that the benchmark accepts for the audit log.
var cisMinimums = map[string]int{"audit-log-maxage": 30, "audit-log-maxbackup": 10, "audit-log-maxsize": 100}

// cisRequirement returns what the CIS benchmark requires of a flag, or "" if the flag meets it.
func cisRequirement(flag *yamltree.Element) string {
	var value string
	for _, item := range flag.OneOrMany() {
		value = item.Text()
	}
	name := owned.FlagName(flag)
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

// Check finds what would keep the API server from starting, and drops what has no effect.
func (p *AuditPolicy) Check(e *yamltree.Element) {
	p.APIVersion, p.Kind, p.Metadata = "", "", PolicyMetadata{}
	upstream.CheckAuditPolicy(e)
}
