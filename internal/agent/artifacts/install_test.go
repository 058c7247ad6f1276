package artifacts

import (
	"bytes"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestABinaryGetsItsNameOnlyWhenWhole(t *testing.T) {
	r := hosttest.NewDir(t)
	pack := func(text string) []byte { return hosttest.Must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil) }
	req := agentapi.BinaryRequest{Path: r.Path("v1/runc"), Artifact: release.Artifact{Name: "runc", Digest: state.Digest([]byte("program"))}}
	good := pack("program")
	for want, blob := range map[string][]byte{"runc arrived with SHA-256": pack("another"), "unexpected EOF": good[:len(good)-6], "magic number": []byte("not zstd")} {
		hosttest.WantError(t, PutBinary(t.Context(), req, bytes.NewReader(blob)), want)
		r.WantTree("v1/")
	}
	r.OK(PutBinary(t.Context(), req, bytes.NewReader(good)))
	r.WantTree("v1/", "v1/runc=program")
	if mode := hosttest.Must(os.Stat(req.Path)).Mode(); mode != 0o755 {
		t.Errorf("it has mode %v", mode)
	}
}
