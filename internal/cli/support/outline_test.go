package support

import (
	"bytes"
	"context"
	"net/netip"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const (
	journal = "2030-01-01T00:00:00+0000 cp1 kubelet[7]: "
	header  = "E0101 00:00:00.000001       7 pod_workers.go:1324] "
)

func TestAnOutlineHasNothingOfAnObject(t *testing.T) {
	const unit = "2030-01-01T00:00:00+0000 cp1 systemd[1]: kubelet.service: Failed with result 'exit-code'."
	for line, want := range map[string]string{
		journal + header + `"Unhandled Error" err="container &Container{Args:[-p hunter]} start failed"`: journal + header + `"Unhandled Error" ` + hidden,
		header + `"Probe failed" pod="a/b" output="hunter"`:                                              header + `"Probe failed" pod="a/b" ` + hidden,
		header + `"Started"`:                                          header + `"Started"`,
		header + `failed calling "https://a/hunter"`:                  header + hidden,
		header + `"sync \"hunter\" failed"`:                           header + hidden,
		journal + `        command: [hunter]`:                         journal + hidden,
		`{"msg":"a","err":"hunter"}`:                                  hidden,
		`time="2030-01-01T00:00:00Z" level=error msg="exec [hunter]"`: `time="2030-01-01T00:00:00Z" level=error ` + hidden,
		unit: unit,
	} {
		if got := Outline(line); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", line, got, want)
		}
	}
}

// quotingHosts have a kubelet that quotes a secret with no telling name or shape.
type quotingHosts struct{ fakeHosts }

func (quotingHosts) ReadLog(_ context.Context, _ netip.Addr, req agentapi.LogRequest, emit func(string)) error {
	if req.Name == "kubelet" {
		emit(journal + header + `"Unhandled Error" err="Args:[-p hunter] start failed"`)
	}
	return nil
}

func TestABundleHasNoSecretOfAnAddon(t *testing.T) {
	for readable, want := range map[bool]string{true: "start failed", false: `"Unhandled Error" ` + hidden} {
		req := request(t)
		c, err := clusterfile.Parse([]byte(clusterFile + "addons: [{name: a, chart: c, secretValues: {a: {env: ADDON}}}]"))
		if err == nil {
			err = c.Resolve("/", clusterfile.Sources{Unneeded: clusterfile.ForAddons, LookupEnv: func(name string) (string, bool) {
				return map[string]string{"A": ofTheFile, "ADDON": "hunter"}[name], name == "A" || name == "ADDON" && readable
			}})
		}
		if req.Cluster = c; err != nil {
			t.Fatal(err)
		}
		var packed bytes.Buffer
		if _, err := Write(t.Context(), &packed, quotingHosts{}, req); err != nil {
			t.Fatal(err)
		}
		entries := unpack(t, &packed)
		if log := entries["nodes/cp1/logs/kubelet.log"]; strings.Contains(log, "hunter") || !strings.Contains(log, want) {
			t.Errorf("with a secret that is readable (%v), the log is: %s", readable, log)
		}
		if noted := strings.Contains(entries["manifest.json"], "cut short"); noted == readable {
			t.Errorf("with a secret that is readable (%v), the manifest is: %s", readable, entries["manifest.json"])
		}
	}
}
