package clusterfile

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/golden/released"
)

// The release wrote both records. One has the components' settings, and the other the rest of a cluster file.
func TestReleasedRecordsLoseNothingWhenWrittenAgain(t *testing.T) {
	for _, path := range []string{"testdata/pod-secret.record.json", released.Path("record.json")} {
		written := []byte(readTestFile(t, path))
		c, err := ParseRecord(written)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		released.Kept(t, written, json.RawMessage(mustRecord(t, c)))
	}
}

func TestTheReleasedRecordHasItsValues(t *testing.T) {
	c, err := ParseRecord(released.Read(t, "record.json"))
	if err != nil {
		t.Fatal(err)
	}
	ingress := c.Addons[3]
	equal(t, "the add-on", []any{ingress.Chart.Version, ingress.Patience(), ingress.SecretValues["auth.password"].Env}, []any{"4.2.0", 7 * time.Minute, "INGRESS_PASSWORD"})
	equal(t, "a file", c.Files[0].Content.Text, "Managed by Slipway\n")
	equal(t, "the command", c.Services[0].Command, []string{"/usr/local/bin/exporter", "--config", "/etc/exporter.yaml"})
	equal(t, "the patch", c.Nodes[0].Runtime.Patches[0].Text,
		"[plugins.\"io.containerd.cri.v1.runtime\".containerd.runtimes.gvisor]\nruntime_type = \"io.containerd.runsc.v1\"\n")
}
