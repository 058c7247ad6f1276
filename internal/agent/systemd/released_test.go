package systemd

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
	"github.com/slipway-k8s/slipway/test/golden/released"
)

func TestTheReleasedMarkLosesNothingWhenWrittenAgain(t *testing.T) {
	const name = "slipway-service-prepare"
	r := hosttest.NewDir(t)
	r.OK(hostfs.WriteRecord(r.Root, name, hosttest.Must(hostfs.ReadRecord[mark](released.Path("records"), name))))
	released.Kept(t, released.Read(t, "records/"+name), json.RawMessage(hosttest.Must(os.ReadFile(r.Path(name)))))
}
