package daemon

import (
	"encoding/json"
	"strings"
	"testing"
)

const (
	balancerFile = `{"format":1,"listen":"127.0.0.1:7445","health":"127.0.0.1:7446","caFile":"/ca.crt",` +
		`"backends":["192.0.2.11:6443"],"prefer":"192.0.2.11:6443"}`
	podNetworkFile = `{"format":1,"node":"w1","address":"192.0.2.21","podCIDR":"10.244.0.0/16",` +
		`"server":"https://127.0.0.1:7445","caFile":"/ca.crt","clientPEM":"/client.pem",` +
		`"cache":"/cache.json","cniConfig":"/net.conflist","health":"127.0.0.1:7447"}`
)

type edit struct{ from, to, wantErr string }

func checkParser[T any](t *testing.T, parse func([]byte) (T, error), file string, edits []edit) {
	t.Helper()
	c, err := parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(c); err != nil || string(again) != file {
		t.Errorf("marshalled again: %s, %v; want %s", again, err, file)
	}
	for _, e := range edits {
		_, err := parse([]byte(strings.Replace(file, e.from, e.to, 1)))
		if err == nil || !strings.Contains(err.Error(), e.wantErr) {
			t.Errorf("%s -> %s: got %v, want %q", e.from, e.to, err, e.wantErr)
		}
	}
}

func TestParseBalancer(t *testing.T) {
	checkParser(t, ParseBalancer, balancerFile, []edit{
		{`"format":1`, `"format":2,"backends":7`, "format 2 is newer"},
		{`"format":1,`, ``, "format is missing"},
		{`}`, ``, "unexpected end"},
		{`["192.0.2.11:6443"]`, `[]`, "backends is empty"},
		{`["192.0.2.11:6443"]`, `["cp1:6443"]`, `backend "cp1:6443" is not ip:port`},
		{`127.0.0.1:7445`, `:7445`, "listen"},
	})
}

func TestParsePodNetwork(t *testing.T) {
	checkParser(t, ParsePodNetwork, podNetworkFile, []edit{
		{`"format":1`, `"format":2`, "format 2 is newer"},
		{`"w1"`, `""`, "node is missing"},
		{`192.0.2.21`, `2001:db8::1`, "address is not of the pod range's family"},
		{`10.244.0.0/16`, `10.244.0.1/16`, "podCIDR is not a range"},
		{`10.244.0.0/16`, ``, "podCIDR is not a range"},
		{`https:`, `http:`, "not an https URL"},
	})
}
