package clusterfile

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

type testIssuer struct {
	cert         *x509.Certificate
	key          *ecdsa.PrivateKey
	text, keyPEM string
}

// issue makes a root if parent is nil.
func issue(t *testing.T, parent *testIssuer, template x509.Certificate) *testIssuer {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template.BasicConstraintsValid, template.Subject = true, pkix.Name{CommonName: rand.Text()}
	if parent == nil {
		parent = &testIssuer{cert: &template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent.cert, key.Public(), parent.key)
	check(err)
	cert, err := x509.ParseCertificate(der)
	check(err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	check(err)
	return &testIssuer{cert, key, pemText(certs.PEMCertificate, der), pemText("EC PRIVATE KEY", keyDER)}
}

func TestOwnCAs(t *testing.T) {
	isCA := x509.Certificate{IsCA: true}
	root := issue(t, nil, isCA)
	first, second := issue(t, root, isCA), issue(t, root, isCA)
	leaf, forServers := issue(t, root, x509.Certificate{}), issue(t, root, x509.Certificate{IsCA: true, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}})
	for name, c := range map[string]struct {
		cluster, etcd *testIssuer
		want          string
	}{
		"two of one root":     {first, second, ""},
		"one CA twice":        {first, first, "have the same key"},
		"a parent and child":  {root, second, "pki.clusterCA is an issuer of pki.etcdCA"},
		"a leaf":              {first, leaf, "is not a CA"},
		"one that is limited": {forServers, second, "lacks clientAuth"},
	} {
		files := map[string]string{"a.crt": root.text + c.cluster.text, "a.key": c.cluster.keyPEM, "b.crt": c.etcd.text + root.text, "b.key": c.etcd.keyPEM}
		cluster, err := Parse([]byte(minimal + "pki: {clusterCA: {cert: a.crt, key: {file: a.key}}, etcdCA: {cert: b.crt, key: {file: b.key}}}"))
		if err != nil {
			t.Fatal(err)
		}
		src := workstation("/work", nil)
		src.ReadFile = func(file string) ([]byte, error) { return []byte(files[path.Base(file)]), nil }
		for from, err := range map[string]error{
			"files": cluster.Resolve("/work", src),
			"Vault": certs.CheckIssuers(map[state.CA][]byte{state.ClusterCA: []byte(c.cluster.text), state.EtcdCA: []byte(c.etcd.text)}),
		} {
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%s, from %s: got %v, want %q", name, from, err, c.want)
			}
		}
		if c.want == "" {
			equal(t, "what is trusted of two chains", cluster.PKI.ClusterCA.Cert+cluster.PKI.EtcdCA.Cert, first.text+second.text)
		}
	}
}

func TestTheRecordIsTheSameWithoutTheKeyOfACA(t *testing.T) {
	root := issue(t, nil, x509.Certificate{IsCA: true})
	own := issue(t, root, x509.Certificate{IsCA: true})
	record := func(files map[string]string, unneeded Use) (string, error) {
		c := mustParse(t, minimal+"pki: {clusterCA: {cert: a.crt, key: {file: a.key}}}")
		err := c.Resolve("/work", Sources{Unneeded: unneeded, LookupEnv: workstation("/work", nil).LookupEnv,
			ReadFile: func(file string) ([]byte, error) {
				if text, found := files[path.Base(file)]; found {
					return []byte(text), nil
				}
				return nil, fs.ErrNotExist
			}})
		if err != nil {
			return "", err
		}
		data, err := c.Record()
		return string(data), err
	}
	want, err := record(map[string]string{"a.crt": own.text, "a.key": own.keyPEM}, 0)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := record(map[string]string{"a.crt": "# ours\n" + own.text}, ForCAs); err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if _, err := record(map[string]string{"a.crt": own.text}, ForAddons); err == nil {
		t.Error("a command that uses the key does without it")
	}
	if _, err := record(map[string]string{"a.crt": root.text + own.text}, ForCAs); err == nil {
		t.Error("a certificate was picked from a chain without its key")
	}
}
