package inventory

import (
	"bytes"
	"crypto/x509"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestCertificatesInEachForm(t *testing.T) {
	set := hosttest.Must(pki.NewKeySet(pki.Authorities{Lifetime: 24 * time.Hour}, false, hosttest.IssuedAt))
	ca, caKey := set[state.ClusterCA.CertPath()], set[state.ClusterCA.KeyPath()]
	for form, name := range map[state.Form]string{state.Pair: "server.crt", state.Kubeconfig: "admin.conf", state.Rotating: "client-current.pem"} {
		t.Run(string(form), func(t *testing.T) {
			r := newRig(t)
			cert := state.Certificate{Path: r.Path(name), Form: form, Subject: state.Subject{CommonName: "someone", Client: true}, URL: "https://api"}
			ask := func(inPlace bool) *x509.CertificateRequest {
				return hosttest.Must(x509.ParseCertificateRequest(hosttest.Must(r.keys.NewKeys(t.Context(), agentapi.NewKeysRequest{Certificates: []state.Certificate{cert}, InPlace: inPlace}))[0]))
			}
			request := ask(true)
			r.WantTree()
			issued := []agentapi.Issued{{Certificate: cert, Signed: agentapi.Signed{Cert: hosttest.Must(pki.Sign(ca, caKey, cert.Subject, request.Raw, hosttest.IssuedAt, time.Hour)), CA: ca}}}
			r.OK(r.keys.PutCertificates(t.Context(), issued))
			hosttest.WantError(t, r.keys.PutCertificates(t.Context(), issued), "no key was made")

			keyFile := cert.Path
			if form == state.Pair {
				keyFile = r.Path("server.key")
			}
			certPEM, keyPEM := hosttest.Must(os.ReadFile(cert.Path)), hosttest.Must(os.ReadFile(keyFile))
			if form == state.Kubeconfig {
				config := hosttest.Must(pki.ParseKubeconfig(certPEM))
				if certPEM, keyPEM = config.User.CertData, config.User.KeyData; config.Cluster.Server != cert.URL || !bytes.Equal(config.Cluster.CAData, ca) {
					t.Errorf("the kubeconfig is for %+v", config.Cluster)
				}
			}
			var found state.Credential
			if pki.Inspect(&found, certPEM, keyPEM, ca); found.Problem != "" || found.CommonName != "someone" {
				t.Errorf("read back %+v", found)
			}
			if mode := hosttest.Must(os.Stat(keyFile)).Mode(); mode != 0o600 {
				t.Errorf("the key has mode %v", mode)
			}
			if isLink := hosttest.Must(hostfs.LoadFile(cert.Path)).Link != ""; isLink != (form == state.Rotating) {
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
				t.Error("a restart keeps the key")
			}
			r.undo()
			r.WantTree()
		})
	}
}

func TestEnrolTakesOnlyTheClustersOwnKeys(t *testing.T) {
	r := newRig(t)
	made := pendingKeySet{state.KeySet{ClusterID: "id"}, map[string][]byte{r.Path("ca.crt"): []byte("cert"), r.Path("ca.key"): []byte("key")}}
	r.OK(hostfs.WriteRecord(r.store.Records, newKeysRecord, made))
	paths, identity := slices.Collect(maps.Keys(made.Files)), state.Identity{KeySet: *r.facts().NewKeys, Cluster: "prod", ControlPlane: true}

	hosttest.WantError(t, r.keys.Enrol(t.Context(), agentapi.EnrolRequest{Identity: identity, Keys: map[string][]byte{r.Path("ca.key"): []byte("other")}}), "is not the one")
	r.WantTree()
	r.OK(r.keys.Enrol(t.Context(), agentapi.EnrolRequest{Identity: identity, Keys: hosttest.Must(r.keys.ExportKeys(t.Context(), paths))}))
	if facts := r.facts(); !facts.HoldsKeys() || facts.NewKeys != nil || hosttest.Must(os.Stat(r.Path("ca.key"))).Mode() != 0o600 {
		t.Errorf("after enrolling: %+v", facts)
	}
	if !maps.EqualFunc(hosttest.Must(r.keys.ExportKeys(t.Context(), paths)), made.Files, bytes.Equal) {
		t.Error("an enrolled host exports other keys than it got")
	}

	r.put("config", "not a key")
	_, err := r.keys.ExportKeys(t.Context(), []string{r.Path("config")})
	hosttest.WantError(t, err, "is not part of this host's key set")
	hosttest.WantError(t, r.keys.MakeKeys(t.Context(), agentapi.KeyChange{}), "not blank")
	identity.ClusterID = "another"
	hosttest.WantError(t, r.store.SetIdentity(t.Context(), identity), "belongs to cluster prod")
}
