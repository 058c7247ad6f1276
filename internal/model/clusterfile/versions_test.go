package clusterfile

import "testing"

func TestVersions(t *testing.T) {
	c := checkRecordRoundTrip(t, mustParse(t, minimal+"upgrade: {hold: true}\nversions: {etcd: v3.6.17, runc: 1.4.10, coreDNS: null}"))
	var pins []string
	for _, pin := range c.Versions.Pins() {
		pins = append(pins, pin.Field+" "+pin.Version)
	}
	equal(t, "pins", pins, []string{"versions.etcd 3.6.17", "versions.runc 1.4.10"})
	equal(t, "hold", c.Upgrade.Hold, true)

	for text, want := range map[string]string{
		"versions: {etcd: 3.6}":                                     `versions.etcd: "3.6" is not a full version`,
		"versions: {etcd: latest}":                                  "is not a full version",
		"versions: {coredns: 1.2.3}":                                `did you mean "coreDNS"`,
		"upgrade: {hold: maybe}":                                    "must be true or false",
		"components: {scheduler: {args: {emulated-version: 1.33}}}": "set upgrade.hold instead",
	} {
		wantProblem(t, minimal+text, want)
	}
}
