//go:build linux

package node

import (
	"bytes"
	"crypto/x509"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

var issuedAt = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestCertificatesInEachForm(t *testing.T) {
	set := must(pki.NewKeySet(pki.Authorities{Lifetime: 24 * time.Hour}, false, issuedAt))
	ca, caKey := set[state.ClusterCA.CertPath()], set[state.ClusterCA.KeyPath()]
	for form, name := range map[state.Form]string{state.Pair: "server.crt", state.Kubeconfig: "admin.conf", state.Rotating: "client-current.pem"} {
		t.Run(string(form), func(t *testing.T) {
			r := newRig(t)
			cert := state.Certificate{Path: r.path(name), Form: form, Subject: state.Subject{CommonName: "someone", Client: true}, URL: "https://api"}
			ask := func(inPlace bool) *x509.CertificateRequest {
				return must(x509.ParseCertificateRequest(must(r.keys.newKeys(t.Context(), wire.NewKeysRequest{Certificates: []state.Certificate{cert}, InPlace: inPlace}))[0]))
			}
			request := ask(true)
			r.wantTree()
			issued := []wire.Issued{{Certificate: cert, Signed: wire.Signed{Cert: must(pki.Sign(ca, caKey, cert.Subject, request.Raw, issuedAt, time.Hour)), CA: ca}}}
			r.ok(r.keys.putCertificates(t.Context(), issued))
			wantError(t, r.keys.putCertificates(t.Context(), issued), "no key was made")

			keyFile := cert.Path
			if form == state.Pair {
				keyFile = r.path("server.key")
			}
			certPEM, keyPEM := must(os.ReadFile(cert.Path)), must(os.ReadFile(keyFile))
			if form == state.Kubeconfig {
				config := must(pki.ParseKubeconfig(certPEM))
				if certPEM, keyPEM = config.User.CertData, config.User.KeyData; config.Cluster.Server != cert.URL || !bytes.Equal(config.Cluster.CAData, ca) {
					t.Errorf("the kubeconfig is for %+v", config.Cluster)
				}
			}
			var found state.Credential
			if pki.Inspect(&found, certPEM, keyPEM, ca); found.Problem != "" || found.CommonName != "someone" {
				t.Errorf("read back %+v", found)
			}
			if mode := must(os.Stat(keyFile)).Mode(); mode != 0o600 {
				t.Errorf("the key has mode %v", mode)
			}
			if isLink := must(loadFile(cert.Path)).Link != ""; isLink != (form == state.Rotating) {
				t.Errorf("it is a link: %v", isLink)
			}
			if got := r.facts().Credentials; len(got) != 1 || got[cert.Path].Form != form {
				t.Errorf("observed %+v", got)
			}
			// Only a pair has two files that a crash could leave at odds.
			if kept := bytes.Equal(request.RawSubjectPublicKeyInfo, ask(true).RawSubjectPublicKeyInfo); kept != (form == state.Pair) {
				t.Errorf("a renewal keeps the key: %v", kept)
			}
			if bytes.Equal(request.RawSubjectPublicKeyInfo, ask(false).RawSubjectPublicKeyInfo) {
				t.Error("a swap keeps the key")
			}
			r.undo()
			r.wantTree()
		})
	}
}

func TestEnrolTakesOnlyTheClustersOwnKeys(t *testing.T) {
	r := newRig(t)
	made := pendingKeySet{state.KeySet{ClusterID: "id"}, map[string][]byte{r.path("ca.crt"): []byte("cert"), r.path("ca.key"): []byte("key")}}
	r.ok(writeRecord(r.store.records, newKeysRecord, made))
	paths, identity := slices.Collect(maps.Keys(made.Files)), state.Identity{KeySet: *r.facts().NewKeys, Cluster: "prod", ControlPlane: true}

	wantError(t, r.keys.enrol(t.Context(), wire.EnrolRequest{Identity: identity, Keys: map[string][]byte{r.path("ca.key"): []byte("other")}}), "is not the one")
	r.wantTree()
	r.ok(r.keys.enrol(t.Context(), wire.EnrolRequest{Identity: identity, Keys: must(r.keys.exportKeys(t.Context(), paths))}))
	if facts := r.facts(); !facts.HoldsKeys() || facts.NewKeys != nil || must(os.Stat(r.path("ca.key"))).Mode() != 0o600 {
		t.Errorf("after enrolling: %+v", facts)
	}
	if !maps.EqualFunc(must(r.keys.exportKeys(t.Context(), paths)), made.Files, bytes.Equal) {
		t.Error("an enrolled host exports other keys than it got")
	}

	r.put("config", "not a key")
	_, err := r.keys.exportKeys(t.Context(), []string{r.path("config")})
	wantError(t, err, "is not part of this host's key set")
	wantError(t, r.keys.makeKeys(t.Context(), wire.KeyChange{}), "not blank")
	identity.ClusterID = "another"
	wantError(t, r.store.setIdentity(t.Context(), identity), "belongs to cluster prod")
}
