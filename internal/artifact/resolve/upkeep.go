package resolve

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/program"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// packedUpkeep has a function for each architecture, which packs the program once.
var packedUpkeep sync.Map

type packedProgram struct {
	artifact release.Artifact
	blob     []byte
}

// Upkeep returns slipway-upkeep as a binary that is ready to be sent.
func Upkeep(arch string) (release.Artifact, io.Reader, error) {
	pack, _ := packedUpkeep.LoadOrStore(arch, sync.OnceValues(func() (packedProgram, error) { return packUpkeep(arch) }))
	packed, err := pack.(func() (packedProgram, error))()
	return packed.artifact, bytes.NewReader(packed.blob), err
}

func packUpkeep(arch string) (packedProgram, error) {
	path, err := program.Find(component.Upkeep, arch)
	if err != nil {
		return packedProgram{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return packedProgram{}, err
	}
	defer file.Close()
	var blob bytes.Buffer
	packer, err := zstd.NewWriter(&blob, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return packedProgram{}, err
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(packer, hash), file)
	if err != nil {
		return packedProgram{}, err
	}
	err = packer.Close()
	artifact := release.Artifact{Name: component.Upkeep, Arch: arch, Digest: hex.EncodeToString(hash.Sum(nil)), Size: size}
	artifact.Blob = release.Blob{Digest: state.Digest(blob.Bytes()), Size: int64(blob.Len())}
	return packedProgram{artifact, blob.Bytes()}, err
}
