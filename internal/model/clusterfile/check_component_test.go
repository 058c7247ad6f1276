package clusterfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestFlagsThatKubeProxyIgnoresAreRefused(t *testing.T) {
	file := func(component, flag string) string {
		return minimal + fmt.Sprintf("components: {%s: {args: {%s: x}}}", component, flag)
	}
	for _, flag := range []string{
		"conntrack-max-per-core", "iptables-sync-period", "ipvs-scheduler", "kube-api-qps", "pod-bridge-interface",
		"bind-address", "bind-address-hard-fail", "healthz-bind-address", "metrics-bind-address", "config-sync-period",
		"detect-local-mode", "feature-gates", "masquerade-all", "nodeport-addresses", "oom-score-adj", "profiling",
		"show-hidden-metrics-for-version", "--masquerade-all",
	} {
		wantProblem(t, file("kubeProxy", flag), "kube-proxy ignores --"+strings.TrimLeft(flag, "-")+" beside its configuration file; use config instead")
	}
	for _, flag := range []string{"v", "vmodule", "logging-format"} {
		mustParse(t, file("kubeProxy", flag))
	}
	mustParse(t, file("controllerManager", "kube-api-qps"))
}

func TestSystemFoldersAreNotRelabelled(t *testing.T) {
	file := func(hostPath, more string) string {
		return minimal + fmt.Sprintf("components: {apiServer: {mounts: [{name: m, hostPath: %s, mountPath: /data%s}]}}", hostPath, more)
	}
	for _, label := range []string{", selinuxLabel: shared", `, selinuxLabel: "system_u:object_r:container_file_t:s0"`} {
		for _, dir := range []string{"/", "/etc", "/etc/", "/home", "/run", "/usr", "/usr/lib", "/var", "/var/lib", "/var/log"} {
			wantProblem(t, file(dir, label), "selinuxLabel: would relabel all of")
			mustParse(t, file(dir, ""))
		}
		for _, dir := range []string{"/etc/webhook", "/etcetera", "/srv/etc", "/usr/local/plugin", "/var/log/my-audit"} {
			mustParse(t, file(dir, label))
		}
	}
}

func TestTheCISProfileKeepsNodeRestriction(t *testing.T) {
	file := func(profile, args string) string {
		return minimal + fmt.Sprintf("security: {profile: %s}\ncomponents: {apiServer: {args: {%s}}}", profile, args)
	}
	for _, args := range []string{"enable-admission-plugins: null", "disable-admission-plugins: [A, 'B,NodeRestriction']"} {
		wantProblem(t, file("cis", args), "NodeRestriction")
		mustParse(t, file("default", args))
	}
	mustParse(t, file("cis", "enable-admission-plugins: AlwaysPullImages, disable-admission-plugins: DefaultStorageClass"))
}
