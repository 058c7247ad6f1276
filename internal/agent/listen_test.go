package agent

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestAnotherHostsUpkeepCannotReadKeysOrReachOtherHosts(t *testing.T) {
	near, far := net.Pipe()
	a := &agent{store: &inventory.Store{Records: t.TempDir(), Spare: t.TempDir()}}
	go func() { _ = a.serveUpkeep(t.Context(), far, netip.MustParseAddr("127.0.0.2")) }()
	client, err := agentapi.NewClient(near)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, name := range []string{
		agentapi.Sign.Name, agentapi.ExportKeys.Name, agentapi.ReadFiles.Name, agentapi.ReadApplied.Name, agentapi.ReadSnapshot.Name,
		agentapi.Capture.Name, agentapi.Log.Name, agentapi.PutFiles.Name, agentapi.PutBinary.Name, agentapi.Try.Name, agentapi.Destroy.Name,
	} {
		_, err := agentapi.Method[agentapi.None, agentapi.None]{Name: name}.Call(t.Context(), client, agentapi.None{})
		if err == nil || !strings.Contains(err.Error(), "has no method") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := client.DialContext(t.Context(), "tcp", "localhost:1"); err == nil || !strings.Contains(err.Error(), "is not on this host") {
		t.Errorf("a host name: got %v", err)
	}
}

func TestAnotherHostsUpkeepChangesNothingButWhatItKeepsUp(t *testing.T) {
	a := &agent{store: &inventory.Store{Records: t.TempDir(), Spare: t.TempDir()}}
	err := a.store.Update(func(inv *inventory.Inventory) error {
		inv.Entries[layout.KubeletCert] = inventory.Entry{Kind: inventory.KindCert, Form: state.Pair}
		inv.Entries[layout.KubeletConfig] = inventory.Entry{Kind: inventory.KindFile}
		return nil
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	renewal := func(path string) error {
		return a.checkRenewal(agentapi.NewKeysRequest{Certificates: []state.Certificate{{Path: path, Form: state.Pair}}})
	}
	asIs := []agentapi.RestartTarget{{AsIs: true}}
	newFile := agentapi.FilesRequest{Files: []agentapi.File{{Path: layout.KubeletConfig}}}
	for name, c := range map[string]struct {
		err     error
		allowed bool
	}{
		"its certificate":         {renewal(layout.KubeletCert), true},
		"another of its files":    {renewal(layout.KubeletConfig), false},
		"any other path":          {renewal("/etc/other.crt"), false},
		"a restart as it is":      {checkRestartAsIs(agentapi.RestartTransaction{Targets: asIs}), true},
		"a restart with a file":   {checkRestartAsIs(agentapi.RestartTransaction{Targets: asIs, Files: newFile}), false},
		"a restart that deletes":  {checkRestartAsIs(agentapi.RestartTransaction{Targets: asIs, Clear: []string{layout.KubeletConfig}}), false},
		"another health check":    {checkRestartAsIs(agentapi.RestartTransaction{Targets: []agentapi.RestartTarget{{}}}), false},
		"a scheduled snapshot":    {checkPrune(agentapi.PruneRequest{Snapshots: []string{"scheduled-20300101T000000Z"}}), true},
		"an upgrade's snapshot":   {checkPrune(agentapi.PruneRequest{Snapshots: []string{"v1.34.3-2"}}), false},
		"the removal of a binary": {checkPrune(agentapi.PruneRequest{Binaries: []string{layout.Store + "/kubelet/kubelet"}}), false},
	} {
		if (c.err == nil) != c.allowed {
			t.Errorf("%s: got %v", name, c.err)
		}
	}
}

func TestAnotherHostsUpkeepStoresOnlyTrueRenewals(t *testing.T) {
	hosttest.Isolate(t, func() {
		root, ctx := hosttest.NewRoot(t), t.Context()
		newCAs := func() pki.Files {
			return hosttest.Must(pki.NewKeySet(pki.Authorities{Lifetime: 24 * time.Hour}, false, hosttest.IssuedAt))
		}
		own, foreign, caPath := newCAs(), newCAs(), state.ClusterCA.CertPath()
		root.ByHand(caPath, string(own[caPath]))
		root.OK(os.MkdirAll(filepath.Dir(layout.LockFile), 0o700))
		store := &inventory.Store{Records: "/records", Spare: "/spare"}
		a := &agent{store: store, keys: inventory.NewKeyring(store)}
		cert := state.Certificate{
			Path: layout.Kubernetes + "/scheduler.conf", Form: state.Kubeconfig, URL: "https://192.0.2.9:6443",
			Subject: state.Subject{CA: state.ClusterCA, CommonName: "scheduler", Client: true},
		}
		newKey := func() []byte {
			return hosttest.Must(a.keys.NewKeys(ctx, agentapi.NewKeysRequest{Certificates: []state.Certificate{cert}}))[0]
		}
		sign := func(by pki.Files, request []byte) agentapi.Signed {
			leaf, err := pki.Sign(by[caPath], by[state.ClusterCA.KeyPath()], cert.Subject, request, hosttest.IssuedAt, time.Hour)
			return agentapi.Signed{Cert: hosttest.Must(leaf, err), CA: by[caPath]}
		}
		root.OK(a.keys.PutCertificates(ctx, []agentapi.Issued{{Certificate: cert, Signed: sign(own, newKey())}}))

		near, far := net.Pipe()
		go func() { _ = a.serveUpkeep(ctx, far, netip.MustParseAddr("192.0.2.1")) }()
		client := hosttest.Must(agentapi.NewClient(near))
		defer client.Close()
		hosttest.Must(agentapi.Lock.Call(ctx, client, state.Holder{Who: "the upkeep"}))

		for _, c := range []struct {
			name    string
			edit    func(*agentapi.Issued)
			refusal string
		}{
			{"a renewal", func(*agentapi.Issued) {}, ""},
			{"more CAs to trust", func(i *agentapi.Issued) { i.Signed.CA = slices.Concat(own[caPath], foreign[caPath]) }, ""},
			{"the host's own server", func(i *agentapi.Issued) { i.Certificate.URL = "https://192.0.2.1:6443" }, ""},
			{"another server", func(i *agentapi.Issued) { i.Certificate.URL = "https://192.0.2.7:6443" }, "may not point at"},
			{"another form", func(i *agentapi.Issued) { i.Certificate.Form = state.Pair }, "none of this host's"},
			{"another of its CAs", func(i *agentapi.Issued) { i.Certificate.CA = state.EtcdCA }, "none of this host's"},
			{"a foreign CA", func(i *agentapi.Issued) { i.Signed = sign(foreign, newKey()) }, "not signed by"},
			{"an earlier key", func(*agentapi.Issued) { newKey() }, "does not match"},
			{"no certificate", func(i *agentapi.Issued) { i.Signed.Cert = []byte("text") }, "is unusable"},
		} {
			before := hosttest.Must(os.ReadFile(cert.Path))
			cert.URL = hosttest.Must(pki.ParseKubeconfig(before)).Cluster.Server
			issued := []agentapi.Issued{{Certificate: cert, Signed: sign(own, newKey())}}
			c.edit(&issued[0])
			_, err := agentapi.PutCertificates.Call(ctx, client, issued)
			after := hosttest.Must(os.ReadFile(cert.Path))
			if c.refusal == "" {
				trusted := hosttest.Must(pki.ParseKubeconfig(after)).Cluster.CAData
				root.WantValues(c.name, []any{err == nil, bytes.Equal(before, after), bytes.Equal(trusted, own[caPath])}, true, false, true)
				continue
			}
			hosttest.WantError(t, err, c.refusal)
			root.WantValues(c.name, []any{bytes.Equal(before, after)}, true)
			_, err = agentapi.BeginRestart.Call(ctx, client, agentapi.RestartTransaction{Certificates: issued})
			hosttest.WantError(t, err, c.refusal)
		}
	})
}
