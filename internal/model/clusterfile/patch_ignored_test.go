package clusterfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const (
	runtimeTable = `[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.`
	crunType     = runtimeTable + "crun]\nruntime_type = 'io.containerd.runc.v2'\n"
	runcTypo     = runtimeTable + "runc.options]\nBinaryNme = 'hunter2'"
)

func withPatches(patches ...string) string {
	return minimal + "runtime: {patches: " + string(yamltree.ToJSON(patches)) + "}"
}

func TestAKeyThatContainerdSilentlyIgnoresIsRefused(t *testing.T) {
	const crunTypo = runtimeTable + "crun.options]\nbinary_name = 'crun'"
	wantProblem(t, withPatches(runcTypo), "BinaryNme")
	wantProblem(t, withPatches(crunType+crunTypo), "binary_name")
	wantProblem(t, withPatches(crunType, crunTypo), "binary_name")
	wantProblem(t, withPatches("[plugins.'io.containerd.grpc.v1.cri']\nsandbox_image = 'a'"), "sandbox_image")
	_, err := withSecretPatch(t, runcTypo)
	if got := fmt.Sprint(err); !strings.Contains(got, "BinaryNme") || strings.Contains(got, "hunter2") {
		t.Errorf("a secret patch gives %s", got)
	}
}

func TestOptionsThatAShimReadsAreAccepted(t *testing.T) {
	mustParse(t, withPatches(
		crunType+runtimeTable+"crun.options]\nbinaryname = 'crun'\nSystemdCgroup = true",
		runtimeTable+"gvisor]\nruntime_type = 'io.containerd.runsc.v1'\noptions = {ConfigPath = '/etc/runsc.toml'}",
		"[plugins.'io.containerd.grpc.v1.cri']\nstream_idle_timeout = '1h'",
	))
}
