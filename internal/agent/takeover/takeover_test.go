package takeover

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

const (
	runtimeSocket = "/runtime.sock"
	ownUnit       = "[Service]\nEnvironment=" + state.FingerprintVariable + "=f\n"
	// usersEncryption has no rule for Secrets alone, so a claim must rewrite it.
	usersEncryption = "resources: [{resources: [secrets, configmaps], " +
		"providers: [{aescbc: {keys: [{name: mine, secret: " + usersKey + "}]}}]}]"
	usersKey = "MDEyMzQ1Njc4OWFiY2RlZg=="
)

var keySet = sync.OnceValue(func() pki.Files {
	return hosttest.Must(pki.NewKeySet(pki.Authorities{Lifetime: time.Hour}, true, hosttest.IssuedAt))
})

type stoppedUnits struct{ systemd.Manager }

func (stoppedUnits) MainPID(context.Context, string) uint32 { return 0 }

type fakeRuntime struct {
	cri.UnimplementedRuntimeServiceServer
}

func (fakeRuntime) Version(context.Context, *cri.VersionRequest) (*cri.VersionResponse, error) {
	return &cri.VersionResponse{RuntimeName: "containerd", RuntimeVersion: "v2.1.0"}, nil
}

// rig is a control-plane host as kubeadm leaves it, in a root folder of its own.
type rig struct {
	hosttest.Dir
	*Adopter
	files map[string]string
}

func newRig(t *testing.T) rig {
	r := rig{Dir: hosttest.NewRoot(t), files: map[string]string{
		layout.KubeletKubeconfig:          "the kubelet's key",
		layout.KubeletConfig:              "containerRuntimeEndpoint: " + runtimeSocket,
		layout.Kubernetes + "/admin.conf": "the administrator's key",
		layout.PKI + "/apiserver.key":     "the API server's key",
		layout.Manifest(release.Etcd):     "spec: {containers: [{name: etcd, command: [etcd]}]}",
		layout.Manifest(release.APIServer): fmt.Sprintf(`spec:
  containers: [{name: %s, command: [%[1]s, --encryption-provider-config=%s], volumeMounts: [{name: pki, mountPath: %s}]}]
  volumes: [{name: pki, hostPath: {path: %[3]s}}]`, release.APIServer, layout.EncryptionConfig, layout.PKI),
	}}
	for path, content := range keySet() {
		r.files[path] = string(content)
	}
	r.files[layout.CACert], r.files[layout.EncryptionConfig] = "Bag Attributes\n"+r.files[layout.CACert], usersEncryption
	for path, content := range r.files {
		r.ByHand(path, content)
	}
	server, listener := grpc.NewServer(), hosttest.Must(net.Listen("unix", runtimeSocket))
	cri.RegisterRuntimeServiceServer(server, fakeRuntime{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { listener.Close(); server.Stop() })
	store := inventory.LocalStore()
	r.Adopter = &Adopter{store, stoppedUnits{}, containerd.New(func() string { return RuntimeSocket(store, stoppedUnits{}) }, nil)}
	return r
}

func (r rig) inventory() *inventory.Inventory { return hosttest.Must(r.Store.Inventory()) }

// request is the claim that the CLI would make from what it observes now.
func (r rig) request() agentapi.ClaimRequest {
	found := hosttest.Must(r.Observe(r.T.Context(), r.inventory(), state.System{}, func(*inventory.Inventory, *state.Host) {}))
	return agentapi.ClaimRequest{Identity: state.Identity{KeySet: state.KeySet{ClusterID: "id", Digests: found.Claimed.Keys}}}
}

func (r rig) claim() { r.OK(r.Claim(r.T.Context(), r.request())) }

func (r rig) loseInventory() {
	r.ByHand(layout.Units+"/"+layout.BalancerUnit+".service", ownUnit)
	r.OK(hostfs.RemoveMatches(layout.Records+"/"+inventory.InventoryRecord, layout.Opt+"/"+inventory.InventoryRecord))
}

func (r rig) rebuild() error {
	return r.RebuildInventory(r.T.Context(), agentapi.RebuildRequest{CA: state.Digest(keySet()[layout.CACert])})
}

func (r rig) link(path, target string) {
	r.OK(hostfs.PlaceFile(agentapi.File{Path: path, Link: target}))
}

func read(path string) string {
	content, _ := os.ReadFile(path) // a missing file is an empty one
	return string(content)
}

func TestAClaimKilledAnywhereIsFinishedAndLosesNoOriginal(t *testing.T) {
	hosttest.Isolate(t, func() {
		hosttest.KillAnywhere(t, &hostfs.Fsync, func(t *testing.T, try func(func() error)) {
			r := newRig(t)
			req := r.request()
			try(func() error { return r.Claim(t.Context(), req) })
			if r.inventory().UnderKubeadm() {
				// Other hosts may have recorded the first digests, so the keys that are rewritten already must still fit them.
				r.OK(r.Claim(t.Context(), req))
			}
			hosttest.WantError(t, r.Claim(t.Context(), req), "is not kubeadm's")

			facts := state.NewHost(hosttest.IssuedAt, state.System{})
			hosttest.Must(r.Store.Observe(facts))
			r.WantValues("the cluster, keys and hand edits", []any{facts.Identity.ClusterID, facts.Keys, len(facts.Edited)},
				"id", req.Identity.Digests, 0)
			if !strings.Contains(read(layout.EncryptionConfig), usersKey) {
				t.Error("the key that reads the cluster's Secrets is gone")
			}
			rewritten := []string{layout.CACert, layout.EncryptionConfig}
			for path, original := range r.files {
				if changed := read(path) != original; changed != slices.Contains(rewritten, path) {
					t.Errorf("%s has changed: %v", path, changed)
				}
			}
			replacedLater := []string{layout.KubeletConfig, layout.Manifest(release.Etcd), layout.Manifest(release.APIServer)}
			for _, path := range slices.Concat(rewritten, replacedLater) {
				isOriginal := func(saved string) bool { return read(saved) == r.files[path] }
				if !slices.ContainsFunc(hostfs.Glob(layout.Records+"/saved/*"+path), isOriginal) {
					t.Errorf("kubeadm's %s is not saved", path)
				}
			}
		})
	})
}

func TestARefusedClaimLeavesTheHostToKubeadm(t *testing.T) {
	hosttest.Isolate(t, func() {
		for want, spoil := range map[string]func(rig){
			"sa.key is missing":            func(r rig) { r.OK(os.Remove(layout.AccountKey)) },
			"sa.key is a link":             func(r rig) { r.link(layout.AccountKey, layout.AccountPublicKeys) },
			"holds 2 certificates":         func(r rig) { r.ByHand(layout.CACert, strings.Repeat(r.files[layout.CACert], 2)) },
			"cannot be taken over":         func(r rig) { r.ByHand(layout.EncryptionConfig, "resources: [{providers: [{kms: {}}]}]") },
			"is a second manifest of etcd": func(r rig) { r.ByHand(layout.Manifest(release.Etcd)+".bak", "metadata: {name: etcd}") },
			"that the cluster has on record": func(r rig) {
				r.ByHand(layout.CACert, string(keySet()[layout.CACert]))
				r.ByHand(layout.EncryptionConfig, strings.Replace(usersEncryption, "mine", "newer", 1))
			},
		} {
			t.Run(want, func(t *testing.T) {
				r := newRig(t)
				req := r.request()
				spoil(r)
				before := hosttest.Tree(layout.Kubernetes)
				r.request()
				hosttest.WantError(t, r.Claim(t.Context(), req), want)
				r.WantValues("the owner and files", []any{r.inventory().UnderKubeadm(), hosttest.Tree(layout.Kubernetes)}, true, before)
			})
		}
	})
}

func TestUninstallingRemovesTheClusterAndSparesTheUsersFiles(t *testing.T) {
	users := []string{
		layout.Manifest("vip"), layout.Manifest(layout.OwnPodPrefix + "users"), layout.PKI + "/oidc-ca.crt",
		layout.CNIConfigDir + "/calico.conf", layout.ContainerdConfig, layout.ContainerdData + "/image",
		layout.Units + "/containerd.service", layout.Units + "/backup.service",
	}
	hosttest.Isolate(t, func() {
		for _, how := range []string{"claimed", "rebuilt"} {
			t.Run(how, func(t *testing.T) {
				r := newRig(t)
				for _, path := range users {
					r.ByHand(path, "[Service]")
				}
				r.link(layout.CNIBin+"/calico", layout.Manifest("vip"))
				r.ByHand(layout.KubeletData+"/pods/a", "")
				if r.claim(); how == "rebuilt" {
					r.loseInventory()
					r.OK(r.rebuild())
				}
				r.OK(r.inventory().Undo(&hostfs.TreeRemover{}))
				for _, path := range append(users, layout.CNIBin+"/calico") {
					if read(path) != "[Service]" {
						t.Errorf("the user's %s is gone", path)
					}
				}
				for _, path := range append(slices.Collect(maps.Keys(r.files)), layout.KubeletData+"/pods") {
					if hostfs.Exists(path) {
						t.Errorf("the cluster's %s is left", path)
					}
				}
			})
		}
	})
}

func TestAReleasedHostIsClaimedWithWhatSlipwayLeftThere(t *testing.T) {
	hosttest.Isolate(t, func() {
		r := newRig(t)
		r.ByHand(layout.Units+"/containerd.service", ownUnit)
		r.ByHand(layout.ContainerdData+"/image", "")
		r.link(layout.Bin+"/kubelet", layout.Store+"/kubelet-1.34.3-abc/kubelet")
		r.claim()
		inv := r.inventory()
		r.WantValues("the runtime, its data and the kubelet's link", []any{
			inv.Runtime.Foreign(), inv.Processes[release.Containerd].Artifact.Version,
			inv.Entries[layout.ContainerdData].Kind, inv.Entries[layout.Bin+"/kubelet"].Kind,
		}, false, "2.1.0", inventory.KindData, inventory.KindFile)
	})
}

func TestALostInventoryIsRebuiltFromTheHostsFiles(t *testing.T) {
	hosttest.Isolate(t, func() {
		r := newRig(t)
		r.claim()
		hosttest.WantError(t, r.rebuild(), "has not lost its inventory")
		ownPod := layout.OwnPodPrefix + "a"
		r.ByHand(layout.Manifest(ownPod), "metadata: {annotations: {"+state.OwnPodMark+": a}}")
		r.ByHand(layout.NextAccountKey, "a rotation's key")
		r.ByHand(layout.Units+"/kubelet.service.d/10-kubeadm.conf", "# Written by Slipway.")
		r.ByHand(layout.Units+"/kubelet.service.d/users.conf", "[Service]")
		r.link(layout.Bin+"/kubelet", layout.Store+"/kubelet-1.35.0-rc.1-abc/kubelet")
		r.loseInventory()
		hosttest.WantError(t, r.RebuildInventory(t.Context(), agentapi.RebuildRequest{CA: "another"}), "has changed since")
		r.OK(r.rebuild())

		inv := r.inventory()
		kubelet := inv.Processes[release.Kubelet]
		r.WantValues("the processes", []any{slices.Sorted(maps.Keys(inv.Processes))},
			[]string{release.Containerd, release.Etcd, release.APIServer, release.Kubelet, ownPod, layout.BalancerUnit})
		r.WantValues("the kubelet", []any{kubelet.Artifact.Version, kubelet.Inherited, inv.KubeletDropIns, inv.Runtime.Socket()},
			"1.35.0-rc.1", false, []string{"10-kubeadm.conf"}, runtimeSocket)
		r.WantValues("the rotation's key", []any{inv.Entries[layout.NextAccountKey].Kind}, inventory.KindKey)
	})
}

func TestReadFilesGivesNoKeyAndMarksWhatMayHoldOne(t *testing.T) {
	hosttest.Isolate(t, func() {
		r := newRig(t)
		r.ByHand(layout.Manifest("vip"), "the user's")
		isSecret := func() []any {
			found := map[string]bool{}
			paths := append(slices.Collect(maps.Keys(r.files)), layout.Manifest("vip"))
			for _, f := range hosttest.Must(r.ReadFiles(t.Context(), paths)) {
				found[f.Path] = f.Secret
			}
			return []any{found}
		}
		want := func(others bool) map[string]bool {
			return map[string]bool{
				layout.KubeletKubeconfig: true, layout.KubeletConfig: others,
				layout.Manifest(release.Etcd): others, layout.Manifest(release.APIServer): others,
			}
		}
		r.WantValues("under kubeadm", isSecret(), want(false))
		r.loseInventory()
		r.WantValues("without an inventory", isSecret(), want(true))
	})
}
