package component

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func TestWhereTheFileOfAFlagIsOnTheHost(t *testing.T) {
	const unseen = "(unseen)"
	for settings, want := range map[string]string{
		"args: {audit-log-path: /srv/audit/api.log}":                                            "/srv/audit/api.log",
		"args: {audit-log-path: /var/log/api.log}":                                              "/var/log/api.log",
		"args: {audit-log-path: /a/api.log}, mounts: [{name: a, hostPath: /b, mountPath: /a}]":  "/b/api.log",
		"args: {audit-log-path: /a/api.log}, mounts: [{name: a, hostPath: /a, readOnly: true}]": unseen,
		"args: {audit-log-path: /etc/kubernetes/api.log}":                                       unseen,
		"args: {audit-log-path: /api.log}":                                                      unseen,
		"args: {audit-log-path: /usr/local/bin/api.log}":                                        unseen,
		"args: {audit-log-path: api.log}":                                                       unseen,
		"args: {audit-log-path: '-', runtime-config: api/all=true, livez-grace-period: 1s}":     "",
		"args: {oidc-ca-file: /etc/kubernetes/pki/oidc.crt}":                                    "/etc/kubernetes/pki/oidc.crt",
		"args: {oidc-ca-file: /etc/kubernetes/pki-2/oidc.crt}":                                  unseen,
		"args: {oidc-ca-file: /ca.crt}, image: example.com/api:1":                               "",
		"args: {oidc-ca-file: /ca.crt}, files: [{name: a, path: /ca.crt, content: a}]":          "/ca.crt",
		"args: {tls-sni-cert-key: '/etc/ssl/certs/a.crt,/a.key:a.test,b.test'}":                 "/etc/ssl/certs/a.crt " + unseen,
	} {
		all := ForHost(defaultSite(t, "components: {apiServer: {"+settings+"}}").host("cp1"))
		var got []string
		for _, f := range all[slices.IndexFunc(all, func(c Component) bool { return c.Name == APIServer })].FlagFiles {
			if f.OnHost == "" {
				f.OnHost = unseen
			}
			got = append(got, f.OnHost)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

// The flags are those in the programs' --help whose names do not end in "file" or "config".
func TestFlagsThatNameAFileAreToldFromOthers(t *testing.T) {
	names := func(flag string, read *regexp.Regexp) bool {
		return len(flagFiles(clusterfile.Args{flag: {"/a"}}, read, nil, false)) == 1
	}
	for flag := range strings.FieldsSeq(`kubelet-certificate-authority kubelet-client-certificate kubelet-client-key
		allow-metric-labels-manifest debug-socket-path flex-volume-plugin-dir pv-recycler-pod-template-filepath-hostpath
		pv-recycler-pod-template-filepath-nfs write-config-to discovery-cert discovery-cacert discovery-key log-outputs`) {
		if !names(flag, readFlag) {
			t.Errorf("--%s is not taken to name a file", flag)
		}
	}
	for flag := range strings.FieldsSeq("config-dir experimental-mounter-path image-credential-provider-bin-dir resolv-conf") {
		if !names(flag, kubeletReadFlag) {
			t.Errorf("the kubelet's --%s is not taken to name a file", flag)
		}
	}
	// cert-dir is ignored beside the certificate that Slipway gives.
	for flag := range strings.FieldsSeq("allow-metric-labels authorization-always-allow-paths cert-dir client-cert-auth etcd-prefix") {
		if names(flag, readFlag) {
			t.Errorf("--%s is taken to name a file", flag)
		}
	}
}
