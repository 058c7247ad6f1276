package bundle

import (
	"debug/elf"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

func TestScanReadsVersions(t *testing.T) {
	s := newFixture(t)
	for _, name := range release.CNIPlugins() {
		fakeELF{says: "CNI plugin version unknown\nCNI protocol versions supported: 0.1.0\n"}.write(filepath.Join(s.dir, name))
	}
	want := map[string]string{
		"kubectl": "1.34.3", "kube-proxy": "1.34.3", "containerd": "2.3.7", "containerd-shim-runc-v2": "2.3.7",
		"runc": "1.4.4", "etcd": "3.6.17", "coredns": "1.14.6", "pause": "3.10", "bridge": unknownVersion,
	}
	source, got := must(s.scan(t.Context())), map[string]string{}
	for name := range want {
		got[name] = source.programs[name].version
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestScanReportsEveryProblemTogether(t *testing.T) {
	s := newFixture(t)
	in := func(name string) string { return filepath.Join(s.dir, name) }
	check(os.Remove(in("ctr")))
	check(os.Remove(in("portmap")))
	check(os.Remove(in("loopback")))
	check(os.Mkdir(in("loopback"), 0o755))
	check(os.WriteFile(in("coredns"), []byte("<html>Not Found</html>"), 0o755))
	check(os.Remove(filepath.Join(s.root, testLibs, "libmnl.so.0")))
	fakeELF{says: "Kubernetes v1.33.4"}.write(in("kube-scheduler"))
	fakeELF{says: "etcdctl version: 3.5.37"}.write(in("etcdctl"))
	fakeELF{says: "runc version 1.4.4", machine: elf.EM_AARCH64}.write(in("runc"))
	fakeELF{machine: elf.EM_MIPS}.write(in("bridge"))
	fakeELF{loader: "/lib/ld-musl-x86_64.so.1"}.write(in("kube-apiserver"))
	fakeELF{says: "hello"}.write(in("pause"))

	_, err := s.scan(t.Context())
	wantError(t, err, s.dir,
		"missing: ctr, portmap",
		"loopback: not a regular file",
		"coredns: not a Linux executable",
		"nft: needs libmnl.so.0 for amd64",
		"and 1.33.4 (kube-scheduler)",
		"versions differ: 3.6.17 (etcd) and 3.5.37 (etcdctl)",
		"and arm64 (runc)",
		"bridge: built for EM_MIPS",
		"kube-apiserver: needs the loader /lib/ld-musl-x86_64.so.1",
		"pause: `pause -v` printed no version: \"hello\"",
	)
}

func TestScanRefusesAnUnsupportedKubernetes(t *testing.T) {
	s := newFixture(t)
	for _, name := range families[0] {
		fakeELF{says: "Kubernetes v1.20.0"}.write(filepath.Join(s.dir, name))
	}
	_, err := s.scan(t.Context())
	wantError(t, err, "Kubernetes v1.20.0 is not supported")
}

func TestScanTakesNftFromTheFolderOrTheMachine(t *testing.T) {
	s := newFixture(t)
	check(os.Remove(filepath.Join(s.root, "usr/sbin/nft")))
	_, err := s.scan(t.Context())
	wantError(t, err, "install nftables")

	own := filepath.Join(s.dir, nft)
	fakeELF{}.write(own)
	if got := must(s.scan(t.Context())).programs[nft].file; got != own {
		t.Errorf("took %s, want %s", got, own)
	}
}

func TestScanTakesKubeProxysProgramsThatTheMachineHas(t *testing.T) {
	s := newFixture(t)
	install := func(path string, f fakeELF) { f.write(filepath.Join(s.root, path)) }
	expect := func(files []File, want ...string) {
		t.Helper()
		var got []string
		for _, f := range files {
			got = append(got, filepath.Base(f.Path))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	}
	install("sbin/ipset", fakeELF{loader: testLoader})
	install("usr/sbin/xtables-nft-multi", fakeELF{machine: elf.EM_AARCH64})
	source := must(s.scan(t.Context()))
	expect(source.iptables)
	expect(source.ipvs)

	install("sbin/modprobe", fakeELF{})
	install("usr/sbin/xtables-nft-multi", fakeELF{loader: testLoader})
	install(testLibs+"xtables/libxt_mark.so", fakeELF{needs: []string{"libmnl.so.0"}})
	install(testLibs+"xtables/libxt_time.so", fakeELF{needs: []string{"libabsent.so"}})
	source, loader := must(s.scan(t.Context())), filepath.Base(testLoader)
	expect(source.ipvs, "ipset", loader, "libc.so.6", "modprobe")
	expect(source.iptables, "iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore",
		"libxt_mark.so", loader, "libmnl.so.0", "libc.so.6")

	install("sbin/modprobe", fakeELF{loader: testLoader, needs: []string{"libabsent.so"}})
	_, err := s.scan(t.Context())
	wantError(t, err, "modprobe: needs libabsent.so")
}

func TestScanNeedsAFolder(t *testing.T) {
	_, err := Scan(t.Context(), filepath.Join(t.TempDir(), "absent"))
	wantError(t, err, "absent", "no such file")
	_, err = Scan(t.Context(), writeTemp(t, nil))
	wantError(t, err, "is not a folder")
}

func TestRunProgram(t *testing.T) {
	self := must(os.Executable())
	t.Chdir(filepath.Dir(self))
	got, err := runProgram(t.Context(), filepath.Base(self), "-test.list=^"+t.Name()+"$")
	if err != nil || firstLine(got) != t.Name() {
		t.Errorf("running a program in the current folder gave %q, %v", got, err)
	}
	_, err = runProgram(t.Context(), self, "--version")
	wantError(t, err, "exit status 2", "flag provided but not defined")

	got, err = runProgram(t.Context(), "/bin/sh", "-c", "echo v1.2.3; head -c 8000000 /dev/zero")
	if err != nil || firstLine(got) != "v1.2.3" || len(got) > 1<<20 {
		t.Errorf("a program that floods its output gave %d bytes, %v", len(got), err)
	}

	foreign := filepath.Join(t.TempDir(), "foreign")
	fakeELF{machine: elf.EM_VAX}.write(foreign)
	_, err = runProgram(t.Context(), foreign)
	wantError(t, err, "this machine cannot run it")
	check(os.Chmod(foreign, 0o644))
	_, err = runProgram(t.Context(), foreign)
	wantError(t, err, "chmod +x")
}
