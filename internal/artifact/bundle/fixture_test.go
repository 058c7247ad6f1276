package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

const (
	testLoader = "/lib64/ld-linux-x86-64.so.2"
	testLibs   = "/usr/lib/x86_64-linux-gnu/"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error lacks %q:\n%v", part, err)
		}
	}
}

// fakeELF is a program with segments and no sections. What it says when asked
// for its version follows saysMarker.
type fakeELF struct {
	machine elf.Machine // zero means x86-64
	loader  string
	needs   []string
	says    string
}

const saysMarker = "\x00says:"

func (f fakeELF) write(path string) {
	const segments, address = 3, 0x400000
	start := uint64(binary.Size(elf.Header64{}) + segments*binary.Size(elf.Prog64{}))
	table := []byte(f.loader + "\x00")
	dynamic := []elf.Dyn64{{Tag: int64(elf.DT_STRTAB), Val: address + start}}
	for _, name := range f.needs {
		dynamic = append(dynamic, elf.Dyn64{Tag: int64(elf.DT_NEEDED), Val: uint64(len(table))})
		table = append(table, name+"\x00"...)
	}
	dynamic = append(dynamic, elf.Dyn64{})

	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: 1,
		Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: segments,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	if f.machine != 0 {
		header.Machine = uint16(f.machine)
	}
	size := uint64(len(table))
	progs := [segments]elf.Prog64{{Type: uint32(elf.PT_LOAD), Vaddr: address, Filesz: start + size}}
	if f.loader != "" {
		progs[1] = elf.Prog64{Type: uint32(elf.PT_INTERP), Off: start, Filesz: uint64(len(f.loader) + 1)}
	}
	progs[2] = elf.Prog64{Type: uint32(elf.PT_DYNAMIC), Off: start + size, Filesz: uint64(binary.Size(dynamic))}

	var data []byte
	for _, piece := range []any{header, progs, table, dynamic, []byte(saysMarker + f.says)} {
		data = must(binary.Append(data, binary.LittleEndian, piece))
	}
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(renameio.WriteFile(path, data, 0o755))
}

func askFake(_ context.Context, file string, _ ...string) (string, error) {
	data, err := os.ReadFile(file)
	_, says, _ := bytes.Cut(data, []byte(saysMarker))
	return string(says), err
}

// newFixture makes a complete folder of binaries, which answer as the real
// ones do, and a system with nft and libraries.
func newFixture(t *testing.T) scanner {
	s := scanner{dir: t.TempDir(), root: t.TempDir(), ask: askFake}
	for _, name := range families[0] {
		fakeELF{loader: testLoader, says: "Kubernetes v1.34.3\n"}.write(filepath.Join(s.dir, name))
	}
	for _, name := range release.CNIPlugins() {
		fakeELF{says: "CNI " + name + " plugin v1.8.0\nCNI protocol versions supported: 0.1.0\n"}.write(filepath.Join(s.dir, name))
	}
	for name, says := range map[string]string{
		release.Kubectl:        "Client Version: v1.34.3\nKustomize Version: v5.7.1\n",
		release.Containerd:     "containerd github.com/containerd/containerd/v2 v2.3.7 \n",
		release.ContainerdShim: "containerd-shim-runc-v2:\n  Version:  2.3.7+unknown\n  Go version: go1.26.8\n",
		release.Ctr:            "ctr github.com/containerd/containerd/v2 v2.3.7\n",
		release.Runc:           "runc version 1.4.4\nspec: 1.3.0\n",
		release.Etcd:           "etcd Version: 3.6.17\nGo Version: go1.26.8\n",
		etcdctl:                "etcdctl version: 3.6.17\nAPI version: 3.6\n",
		release.CoreDNS:        "CoreDNS-1.14.6\nlinux/amd64, go1.26.8,\n",
		release.Pause:          "pause.c v3.10-a1b2c3\n",
	} {
		fakeELF{says: says}.write(filepath.Join(s.dir, name))
	}
	for path, f := range map[string]fakeELF{
		testLoader:                    {},
		"/usr/sbin/nft":               {loader: testLoader, needs: []string{"libnftables.so.1", "libc.so.6"}},
		testLibs + "libc.so.6":        {needs: []string{filepath.Base(testLoader)}},
		testLibs + "libnftables.so.1": {needs: []string{"libmnl.so.0", "libc.so.6"}},
		testLibs + "libmnl.so.0":      {needs: []string{"libc.so.6"}},
	} {
		f.write(filepath.Join(s.root, path))
	}
	return s
}

func createFrom(t *testing.T, s scanner) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bundle")
	must(Create(t.Context(), must(s.scan(t.Context())), path))
	return path
}

func openBundle(t *testing.T, path string) *Bundle {
	t.Helper()
	b := must(Open(path))
	t.Cleanup(func() { b.Close() })
	return b
}

func find(t *testing.T, b *Bundle, name string) release.Artifact {
	t.Helper()
	a, ok := b.Artifacts.Find(name, b.Artifacts[0].Arch)
	if !ok {
		t.Fatalf("the bundle lacks %s", name)
	}
	return a
}

type tarFile struct {
	*tar.Header
	content []byte
}

func readTar(r io.Reader) (files []tarFile) {
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(err)
		files = append(files, tarFile{header, must(io.ReadAll(archive))})
	}
}
