package agent

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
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
