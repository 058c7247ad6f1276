package pki

import (
	"bytes"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

var (
	now  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	own  = Authorities{Lifetime: 1000 * 24 * time.Hour}
	keys = must(NewKeySet(own, false, now))
	ca   = keys[state.ClusterCA.CertPath()]
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func issue(subject state.Subject, key Key, at time.Time) ([]byte, error) {
	return Sign(ca, keys[state.ClusterCA.KeyPath()], subject, must(key.Request(subject)), at, 24*time.Hour)
}

func inspect(cert, key, ca []byte) (found state.Credential) {
	Inspect(&found, cert, key, ca)
	return found
}

func TestKeySetsShareNothing(t *testing.T) {
	seen := map[string]bool{}
	for _, set := range []map[string][]byte{keys, must(NewKeySet(own, false, now))} {
		for _, name := range strings.Fields("ca.crt ca.key etcd/ca.crt etcd/ca.key front-proxy-ca.crt front-proxy-ca.key sa.key sa.pub encryption.yaml") {
			content := string(set["/etc/kubernetes/pki/"+name])
			if content == "" || seen[content] {
				t.Errorf("%s is missing or not new", name)
			}
			seen[content] = true
		}
	}
}

func TestACertificateReadsBackAsItsSubject(t *testing.T) {
	key := must(NewKey())
	for _, subject := range []state.Subject{
		{CommonName: "admin", Groups: []string{"admins"}, Client: true},
		{CommonName: "api", DNSNames: []string{"*.example.com", "kubernetes"}, IPs: []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.IPv6Loopback()}, Server: true},
	} {
		want := state.Credential{Certificate: state.Certificate{Subject: subject}, NotBefore: now.Add(-MaxBackdate), NotAfter: now.Add(24 * time.Hour), Issuer: state.Digest(ca)}
		if got := inspect(must(issue(subject, key, now)), key.PEM, ca); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestInspectNamesWhatMakesACertificateUnusable(t *testing.T) {
	key, otherCA := must(NewKey()), keys[state.EtcdCA.CertPath()]
	cert := must(issue(state.Subject{CommonName: "a"}, key, now))
	for want, found := range map[string]state.Credential{
		"does not match": inspect(cert, must(NewKey()).PEM, ca),
		"not signed by":  inspect(cert, key.PEM, otherCA),
		"PEM":            inspect(cert[:40], key.PEM, ca),
	} {
		if !strings.Contains(found.Problem, want) {
			t.Errorf("got %q, want %q", found.Problem, want)
		}
	}
	if found := inspect(cert, key.PEM, bytes.Join([][]byte{otherCA, ca}, nil)); found.Problem != "" {
		t.Errorf("with its CA second in a bundle: %s", found.Problem)
	}
}

func TestNoCertificateOutlivesItsCA(t *testing.T) {
	key, end := must(NewKey()), now.Add(own.Lifetime)
	if got := inspect(must(issue(state.Subject{}, key, end.Add(-time.Hour))), key.PEM, ca).NotAfter; !got.Equal(end) {
		t.Errorf("it ends at %v, and its CA at %v", got, end)
	}
	if _, err := issue(state.Subject{}, key, end.Add(time.Hour)); err == nil || !strings.Contains(err.Error(), "expired on") {
		t.Errorf("an expired CA gave %v", err)
	}
}

func TestKubeconfig(t *testing.T) {
	want := Kubeconfig{"prod", "admin", Cluster{Server: "https://api", CAData: ca}, User{CertData: []byte("cert"), KeyData: []byte("key")}}
	if got := must(ParseKubeconfig(must(want.Marshal()))); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if _, err := ParseKubeconfig([]byte("users: *s3cret")); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want an error that quotes nothing", err)
	}
}
