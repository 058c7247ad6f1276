package cli

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestACommandNeedsOnlyTheSecretsThatItUses(t *testing.T) {
	host, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	go func() {
		for conn, err := host.Accept(); err == nil; conn, err = host.Accept() {
			conn.Close()
		}
	}()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	clitest.SaveBundle(t, "bundle", "v1.34.3")
	clitest.SaveFile(t, "chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
	file := fmt.Sprintf("%sssh: {host: 127.0.0.1, port: %d}\nbundles: [bundle]\n", clitest.OneNodeFile, host.Addr().(*net.TCPAddr).Port)

	ofAPI := []string{"kubeconfig --ttl 720h", "kubeconfig --ttl 721h --long-lived", "get node cp1", "etcd defrag --yes"}
	comparing := []string{"status", "check", "restart kubelet --yes", "get static-pod cp1 etcd"}
	whole := []string{"validate", "plan", "apply --yes"}
	const logs, staging = "logs cp1 kubelet", "apply --yes --stage-only"
	all := slices.Concat(ofAPI, comparing, whole, []string{logs, staging, "history", "ssh cp1 -- true", "queue list", "bundle inspect"})
	ofHosts := slices.Concat(comparing, whole, []string{logs, staging})
	ofVault := slices.Concat(ofAPI, comparing, whole, []string{staging})
	for keys, needing := range map[string][]string{
		"addons: [{name: a, chart: chart, secretValues: {a: {file: lacking}}}]":                   whole,
		"artifacts: {credentials: [{name: example.com, username: a, password: {file: lacking}}]}": append([]string{staging}, whole...),
		"components: {kubelet: {env: {A: {file: lacking}}}}":                                      ofHosts,
		"components: {kubelet: {files: [{name: a, path: /etc/a.key, source: lacking}]}}":          ofHosts,
		"pki: {etcdCA: {vault: a}, vault: {address: 'http://127.0.0.1', token: {file: lacking}}}": ofVault,
	} {
		clitest.SaveFile(t, "cluster.yaml", file+keys)
		for _, line := range all {
			code, _, stderr := runMain(t, line)
			refused, want := code == command.ExitUsage, slices.Contains(needing, line)
			if refused != want || refused && !strings.Contains(stderr, "lacking") {
				t.Errorf("with %s\nslipway %s exits with %d: %s", keys, line, code, stderr)
			}
		}
	}
}
