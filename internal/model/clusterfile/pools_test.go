package clusterfile

import (
	"bytes"
	"strings"
	"testing"
)

const candidates = `nodes:
- {name: a, address: 192.0.2.1, zone: z, retired: true, components: {etcd: {args: {snapshot-count: "5"}}}}
- {name: b, address: 192.0.2.2, labels: {disk: ssd}, components: {etcd: {args: {snapshot-count: "5"}}}}
- {name: c, address: 192.0.2.3}
`

func TestMistakesInPools(t *testing.T) {
	const control = "{name: c, role: control-plane, count: 1"
	for text, want := range map[string]string{
		candidates:               "nodes[0].role",
		candidates + "pools: []": "nodes[0].role",
		candidates + "pools: [{name: w, role: worker, count: 1}]":                 "at least one node must have the role control-plane",
		candidates + "pools: [{name: c, role: control-plane}]":                    "pools[0].count",
		candidates + "pools: [{name: c, role: control-plane, count: 0}]":          "pools[0].count",
		candidates + "pools: [{name: c, role: master, count: 1}]":                 "pools[0].role",
		candidates + "pools: [" + control + "}, " + control + "}]":                "pools[1].name",
		candidates + "pools: [" + control + ", selector: 'a in b'}]":              "must be a selector of labels",
		candidates + "pools: [" + control + ", selector: {a: b}}]":                "pools[0].selector",
		candidates + "pools: [" + control + ", replaceAfter: 5m}]":                "also set repair.after",
		candidates + "pools: {name: c}":                                           "must be a list",
		candidates + "- {address: 192.0.2.4}\npools: [" + control + "}]":          "needs a name",
		candidates + "- {name: d, address: 192.0.2.3}\npools: [" + control + "}]": "duplicate node",
	} {
		if _, err := Parse([]byte(header + text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestChosenHostsAreRecordedLikeListedOnes(t *testing.T) {
	record := func(c *Cluster, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		data, err := c.Record()
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	file, err := Parse([]byte(header + candidates + `pools:
- {name: control, role: control-plane, count: 1, selector: topology.kubernetes.io/zone=z}
- {name: work, role: worker, count: 1, selector: disk=ssd}`))
	if err != nil {
		t.Fatal(err)
	}
	for i, n := range file.Candidates() {
		if control, work := file.Pool("control").Matches(n), file.Pool("work").Matches(n); control != (i == 0) || work != (i == 1) {
			t.Errorf("%s matches control: %v, and work: %v", n.Name, control, work)
		}
	}
	got := record(file.With(Choice{Members: map[string]string{"a": "control", "b": "work"}}), nil)
	want := record(Parse([]byte(header + `nodes:
- {name: a, address: 192.0.2.1, role: control-plane, zone: z, components: {etcd: {args: {snapshot-count: "5"}}}}
- {name: b, address: 192.0.2.2, role: worker, labels: {disk: ssd}}`)))
	if !bytes.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	// The hosts can set no policy.
	if _, err := ParseRecord(bytes.Replace(got, []byte(`"nodes":`), []byte(`"pools":[],"nodes":`), 1)); err == nil {
		t.Error("an applied spec with pools was read")
	}
}
