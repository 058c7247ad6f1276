package bundle

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Image describes a container image made of local programs.
type Image struct {
	// Ref is the name that a container runtime gives the image on import.
	Ref string
	// Arch is a GOARCH value.
	Arch       string
	Entrypoint []string
	// User is USER:GROUP, by number or name; empty means root.
	User string
	// Layers lie on a base that has /tmp and the usual files of /etc. Images
	// share a layer of equal content on a host.
	Layers [][]File
}

// File is an executable or a library in an image.
type File struct {
	// Path is absolute, inside the image.
	Path string
	// Source is the local file to copy.
	Source string
	// BindsLowPorts grants the file CAP_NET_BIND_SERVICE.
	BindsLowPorts bool
}

const searchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// netBindService is cap_net_bind_service=+ep as the kernel stores it: revision
// 2 with the effective flag, then the permitted and inheritable sets.
const netBindService = "\x01\x00\x00\x02" + "\x00\x04\x00\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

func baseEntries() []entry {
	return []entry{
		folderEntry("etc", 0o755),
		bytesEntry("etc/group", []byte("root:x:0:\nnonroot:x:65532:\nnobody:x:65534:\n")),
		bytesEntry("etc/nsswitch.conf", []byte("hosts: files dns\n")),
		bytesEntry("etc/passwd", []byte(
			"root:x:0:0:root:/root:/sbin/nologin\n"+
				"nonroot:x:65532:65532:nonroot:/:/sbin/nologin\n"+
				"nobody:x:65534:65534:nobody:/:/sbin/nologin\n")),
		// nft looks up the names of protocols here.
		bytesEntry("etc/protocols", []byte("ip 0 IP\nicmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nipv6-icmp 58 IPv6-ICMP\nsctp 132 SCTP\n")),
		folderEntry("root", 0o700),
		folderEntry("run", 0o755),
		folderEntry("tmp", 0o1777),
		folderEntry("var", 0o755),
	}
}

// WriteArchive writes the image as an OCI layout in a tar archive, and returns
// the hex digest of its config. Layers wait in nameless files in scratchDir.
func (img Image) WriteArchive(ctx context.Context, w io.Writer, scratchDir string) (string, error) {
	fills := []func(io.Writer) error{func(w io.Writer) error { return writeTar(ctx, w, baseEntries()) }}
	for _, files := range img.Layers {
		if len(files) > 0 {
			fills = append(fills, func(w io.Writer) error { return writeLayer(ctx, w, files) })
		}
	}

	config := v1.ConfigFile{
		OS: "linux", Architecture: img.Arch, Created: v1.Time{Time: epoch},
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: img.Entrypoint, User: cmp.Or(img.User, "0"),
			Env: []string{searchPath}, WorkingDir: "/",
		},
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1}
	var layers []entry
	for _, fill := range fills {
		var plain release.Blob
		layer, err := newSpool(scratchDir, func(w io.Writer) (err error) {
			plain, err = compress(w, fill)
			return err
		})
		if err != nil {
			return "", err
		}
		defer layer.close()
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, ociHash(plain))
		stored := v1.Descriptor{MediaType: types.OCILayerZStd, Digest: ociHash(layer.blob), Size: layer.blob.Size}
		manifest.Layers = append(manifest.Layers, stored)
		layers = append(layers, streamEntry(blobPrefix+layer.blob.Digest, layer.blob.Size, layer.reader()))
	}

	var configBlob entry
	configBlob, manifest.Config = jsonBlob(types.OCIConfigJSON, config)
	manifestBlob, target := jsonBlob(types.OCIManifestSchema1, manifest)
	target.Platform = config.Platform()
	target.Annotations = map[string]string{
		"io.containerd.image.name":          img.Ref,
		"org.opencontainers.image.ref.name": img.Ref,
	}
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{target}})
	if err != nil {
		return "", err
	}
	head := []entry{
		bytesEntry("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`)),
		bytesEntry("index.json", index),
		manifestBlob,
		configBlob,
	}
	return manifest.Config.Digest.Hex, writeTar(ctx, w, append(head, layers...))
}

func writeLayer(ctx context.Context, w io.Writer, files []File) error {
	var entries []entry
	for _, f := range files {
		source, err := os.Open(f.Source)
		if err != nil {
			return err
		}
		defer source.Close()
		info, err := source.Stat()
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path.Clean(f.Path), "/")
		e := streamEntry(name, info.Size(), source)
		e.header.Mode = 0o755
		if f.BindsLowPorts {
			e.header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": netBindService}
		}
		entries = append(entries, e)
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			entries = append(entries, folderEntry(dir, 0o755))
		}
	}
	// By name, a folder comes before what it holds.
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.header.Name, b.header.Name) })
	return writeTar(ctx, w, entries)
}

// jsonBlob returns the entry of a config or a manifest, and what refers to it.
func jsonBlob(mediaType types.MediaType, document any) (entry, v1.Descriptor) {
	data, _ := json.Marshal(document) // both always encode
	d := download.Document{MediaType: mediaType, Raw: data}.Descriptor()
	return bytesEntry(blobPrefix+d.Digest.Hex, data), d
}

func ociHash(b release.Blob) v1.Hash { return v1.Hash{Algorithm: "sha256", Hex: b.Digest} }
