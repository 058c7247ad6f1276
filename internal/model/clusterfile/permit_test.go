package clusterfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// served resolves the record of a file as slipway serve does, and returns what was read.
func served(t *testing.T, settings string, granted ...string) (c *Cluster, read []string, err error) {
	t.Helper()
	c = checkRecordRoundTrip(t, mustParse(t, minimal+settings))
	sources := Sources{
		LookupEnv: func(name string) (string, bool) {
			if strings.HasPrefix(name, "SLIPWAY_") {
				return "", false
			}
			read = append(read, name)
			return "value", true
		},
		ReadFile: func(path string) ([]byte, error) {
			read = append(read, path)
			return []byte("value"), nil
		},
	}
	if sources.Permits, err = permit.Parse(granted); err != nil {
		t.Fatal(err)
	}
	err = c.Resolve("/work", sources)
	return c, read, err
}

const (
	aVault  = "pki: {vault: {address: 'https://vault.test', token: {env: VAULT}}}\n"
	aBackup = "backup: {recipients: [age1x], every: 1h, to: "
)

func TestAnAppliedSpecNeedsAPermitForAllThatItAsks(t *testing.T) {
	for settings, needed := range map[string]string{
		"rollout: {gate: ./gate --quick}":                                          "command=./gate --quick",
		"reboot: {command: [power, '{{name}}']}":                                   "command=power {{name}}",
		"repair: {steps: [{name: a, command: mend}]}":                              "command=mend",
		"repair: {steps: [{name: a, action: reboot, healthCheck: probe}]}":         "command=probe",
		"components: {kubelet: {env: {A: {env: TOKEN}}}}":                          "env=TOKEN",
		"files: [{name: a, path: /srv/a, content: {file: id}}]":                    "file=id",
		"runtime: {registries: [{name: a.io, username: u, password: {file: /p}}]}": "file=/p",
		aBackup + "../elsewhere}":                                                  "backup=../elsewhere",
		aBackup + "'s3://bucket/prefix'}":                                          "backup=s3://bucket/prefix",
		aBackup + "backups, keep: 30}":                                             "retention=30x1h",
		"backup: {recipients: [age1x, age1y], every: 1h, to: backups}":             "recipient=age1y",
	} {
		_, read, err := served(t, settings, "command=./gate", "env=OTHER", "file=i", "backup=s3://bucket", "recipient=age1x", "retention=31x1h")
		if !strings.Contains(fmt.Sprint(err), "--permit '"+needed+"'") || read != nil {
			t.Errorf("%s: it read %v, and the error is %v", settings, read, err)
		}
		if _, _, err := served(t, settings, needed, "recipient=age1x"); err != nil {
			t.Errorf("%s with %s: %v", settings, needed, err)
		}
	}
}

func TestWhatAPermitCovers(t *testing.T) {
	vault := []string{"vault=https://vault.test", "vault-env=VAULT"}
	for _, c := range []struct {
		settings string
		permits  []string
		allowed  bool
	}{
		{aBackup + "backups}", nil, false},
		{aBackup + "backups}", []string{"recipient=age1x"}, true},
		{aBackup + "backups, keep: 30}", []string{"recipient=age1x"}, false},
		{aBackup + "backups, keep: 30}", []string{"recipient=age1x", "retention=20x30m"}, true},
		{aBackup + "backups, keep: 30}", []string{"recipient=age1x", "retention=30x1d"}, false},
		{"backup: {recipients: [age1x], keep: 1, to: /elsewhere}", nil, true},
		{"files: [{name: a, path: /srv/a, content: {file: secrets/a}}]", []string{"file=/work/secrets/"}, true},
		{"files: [{name: a, path: /srv/a, content: {file: secrets/../id}}]", []string{"file=secrets"}, false},
		{"rollout: {gate: [gate, a b]}", []string{`command=gate "a b"`}, true},
		{"rollout: {gate: [gate, a b]}", []string{"command=gate a b"}, false},
		{aVault, vault, true},
		{strings.Replace(aVault, "vault.test", "other.test", 1), vault, false},
		{aVault + "files: [{name: a, path: /srv/a, content: {env: VAULT}}]", vault, false},
		{"files: [{name: a, path: /srv/a, content: {file: secrets/vault}}]", []string{"file=secrets", "vault-file=secrets/vault"}, false},
	} {
		if _, _, err := served(t, c.settings, c.permits...); (err == nil) != c.allowed {
			t.Errorf("%s with %v: %v", c.settings, c.permits, err)
		}
	}
}

func TestAPermittedCommandGetsOnlyPlainWords(t *testing.T) {
	c, _, err := served(t, "reboot: {command: [sh, -c, 'power {{annotation:bmc}}']}", "command=sh -c 'power {{annotation:bmc}}'")
	if err != nil {
		t.Fatal(err)
	}
	for value, allowed := range map[string]bool{"https://192.0.2.1/a": true, "a; b": false, "$(b)": false, "--flag": false, "a/../b": false} {
		n := Node{Name: "w1", Settings: Settings{Annotations: map[string]string{"bmc": value}}}
		equal(t, "whether "+value+" is allowed", c.MayRunFor(n, c.Reboot.Command) == nil, allowed)
		equal(t, "whether a cluster file may give "+value, new(Cluster).MayRunFor(n, c.Reboot.Command) == nil, true)
	}
	equal(t, "whether another command is allowed", c.MayRunFor(Node{}, []string{"sh"}) == nil, false)
}

func TestARecordGivesNoLogin(t *testing.T) {
	c, err := ParseRecord([]byte(`{"format": 1, "cluster": {"ssh": {"identityFile": "/id"}, "nodes": [{"ssh": {"jump": [{"host": "a"}]}}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the logins", string(yamltree.ToJSON([]SSH{c.SSH, c.Nodes[0].SSH})), "[{},{}]")
}
