package clusterfile

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

const artifactsHead = "apiVersion: slipway/v1\nkind: Cluster\nname: a\nkubernetes: v1.34.3\nnodes: [{address: 192.0.2.11, role: control-plane}]\n"

func TestBadArtifactsAndProxies(t *testing.T) {
	for text, want := range map[string]string{
		"artifacts: {mirrors: {github: 'https://me:hush@mirror.test'}}":                                                      "a login goes in artifacts.credentials",
		"artifacts: {mirrors: {kubernetes: mirror.test}}":                                                                    "must be an https or http URL",
		"artifacts: {imageRepository: mirror/k8s}":                                                                           "HOST[:PORT][/PATH]",
		"artifacts: {imageRepository: 'mirror.test/k8s:v1'}":                                                                 "HOST[:PORT][/PATH]",
		"artifacts: {credentials: [{name: 'https://a.test', username: u, password: {env: P}}]}":                              "HOST or HOST:PORT",
		"artifacts: {credentials: [{name: a.test, username: u}]}":                                                            "password",
		"artifacts: {credentials: [{name: a, username: u, password: {env: P}}, {name: a, username: u, password: {env: P}}]}": "duplicate host",
		"artifacts: {delivery: pull}\nbundles: [b]":                                                                          "cannot pull from a bundle",
		"httpProxy: {url: 'http://me:hush@proxy.test'}":                                                                      "a login goes in username and password",
		"httpProxy: {url: 'http://proxy.test', username: me}":                                                                "go together",
		"httpProxy: {url: 'http://proxy.test', noProxy: ['a,b']}":                                                            "must be one name",
		"httpProxy: {noProxy: [a]}":                                                                                          "url",
	} {
		if _, err := Parse([]byte(artifactsHead + text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestTheProxyExemptsTheClusterAndKeepsItsSecret(t *testing.T) {
	c, err := Parse([]byte(artifactsHead + `api: {endpoint: lb.test}
httpProxy: {url: "http://proxy.test:3128", username: me, password: {env: P}, noProxy: [.corp.test]}
artifacts: {lockFile: a.lock, credentials: [{name: a.test, username: u, password: {env: P}}]}`))
	if err == nil {
		err = c.Resolve("/home", Sources{LookupEnv: func(name string) (string, bool) { return map[string]string{"P": "hush/hush"}[name], name == "P" }})
	}
	if err != nil {
		t.Fatal(err)
	}
	if want := ".cluster.local,.corp.test,.svc,10.244.0.0/16,10.96.0.0/12,127.0.0.0/8,192.0.2.0/24,::1,lb.test,localhost"; c.NoProxy() != want {
		t.Errorf("got %s, want %s", c.NoProxy(), want)
	}
	const address = "http://me:hush%2Fhush@proxy.test:3128"
	if got := c.HTTPProxy.Address(); got.Reveal() != address || got.Secret == nil || !slices.Contains(c.SecretValues(), address) {
		t.Errorf("the address is %q, or is not taken for a secret", got.Reveal())
	}
	record, err := c.Record()
	if err != nil || bytes.Contains(record, []byte("hush")) || bytes.Contains(record, []byte("a.lock")) {
		t.Fatalf("the record is %s (%v)", record, err)
	}
	if again, err := ParseRecord(record); err != nil || again.HTTPProxy.Password.Env != "P" {
		t.Errorf("the record has lost the proxy (%v)", err)
	}
}
