package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestUpstreamsURLs(t *testing.T) {
	const github = "https://github.com/"
	for _, c := range []struct{ name, version, url, checksums string }{
		{Kubelet, "1.34.3", "https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubelet", "kubelet.sha256"},
		{Ctr, "2.3.7", github + "containerd/containerd/releases/download/v2.3.7/containerd-static-2.3.7-linux-arm64.tar.gz", "containerd-static-2.3.7-linux-arm64.tar.gz.sha256sum"},
		{Runc, "1.4.4", github + "opencontainers/runc/releases/download/v1.4.4/runc.arm64", "runc.sha256sum"},
		{"bridge", "1.8.0", github + "containernetworking/plugins/releases/download/v1.8.0/cni-plugins-linux-arm64-v1.8.0.tgz", "cni-plugins-linux-arm64-v1.8.0.tgz.sha256"},
		{Etcd, "3.6.11", github + "etcd-io/etcd/releases/download/v3.6.11/etcd-v3.6.11-linux-arm64.tar.gz", "SHA256SUMS"},
	} {
		folder := c.url[:strings.LastIndex(c.url, "/")+1]
		if got := (Sites{}).File(c.name, c.version, "arm64"); got.URL != c.url || got.Checksums != folder+c.checksums {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
	if got := (Sites{}).Image(Artifact{Name: CoreDNS, Version: "1.12.1"}); !slices.Equal(got, []string{"registry.k8s.io/coredns/coredns:v1.12.1"}) {
		t.Errorf("got %q", got)
	}
}

func TestEveryMinorHasDefaultsThatFit(t *testing.T) {
	for minor := OldestMinor(); minor <= NewestMinor(); minor++ {
		v := Version{1, minor, 0}
		if set := (Wish{To: v, Arches: []string{"amd64"}}).Outline()[v]; len(set.Missing("amd64")) > 0 ||
			slices.ContainsFunc(set, func(a Artifact) bool { return a.Version == "" }) || Older(set.Version(Containerd), v.Needs().Containerd) {
			t.Errorf("%s has %v", v, set)
		}
	}
}

func TestDefaultsHaveUpstreamsFixes(t *testing.T) {
	fixedEtcd := map[int]string{5: "3.5.33", 6: "3.6.14", 7: "3.7.1"}
	for minor := OldestMinor(); minor <= NewestMinor(); minor++ {
		if etcd := NewestOf(minor).Default(Etcd); Older(etcd, fixedEtcd[MinorOf(etcd)]) {
			t.Errorf("1.%d comes with etcd %s", minor, etcd)
		}
	}
	if fixedProxy := (Version{1, 34, 7}); NewestOf(34).Compare(fixedProxy) < 0 {
		t.Errorf("upgrades pass through %s, whose kube-proxy crashes beside a newer nft", NewestOf(34))
	}
}

func TestOutline(t *testing.T) {
	v33, v34, v35 := Version{1, 33, 1}, Version{1, 34, 0}, Version{1, 35, 2}
	running := func(v Version, etcd string) Catalog {
		return Catalog{v: Wish{To: v, Arches: []string{"amd64"}, Pins: []Pin{{Names: []string{Etcd}, Version: etcd}}}.Outline()[v]}
	}
	for name, c := range map[string]struct {
		wish Wish
		want []string
	}{
		"new":                    {Wish{To: v34}, []string{"v1.34.0: 3.6.18"}},
		"pinned":                 {Wish{To: v34, Pins: []Pin{{Names: []string{Etcd}, Version: "3.6.9"}}}, []string{"v1.34.0: 3.6.9"}},
		"an older default stays": {Wish{From: v34, To: v34, Known: running(v34, "3.6.1")}, []string{"v1.34.0: 3.6.1"}},
		"hops and steps": {
			Wish{From: v33, To: v35, Known: running(v33, "3.5.24")},
			[]string{"v1.33.1: 3.5.24", "v1.34.13: 3.6.18 3.5.37", "v1.35.2: 3.6.18"},
		},
		"no step past the exit":   {Wish{From: v33, To: v34, Known: running(v33, "3.5.32")}, []string{"v1.33.1: 3.5.32", "v1.34.0: 3.6.18"}},
		"nothing goes back":       {Wish{From: v34, To: v35, Known: running(v34, "3.6.99")}, []string{"v1.34.0: 3.6.99", "v1.35.2: 3.6.99"}},
		"a restore has old parts": {Wish{From: v34, To: v33}, []string{"v1.33.1: 3.5.37", "v1.34.0: 3.6.18"}},
	} {
		c.wish.Arches = []string{"amd64"}
		outline := c.wish.Outline()
		var got []string
		for _, v := range outline.Versions() {
			line := v.String() + ":"
			for _, a := range outline[v].Only(Etcd) {
				line += " " + a.Version
			}
			got = append(got, line)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAPatchReleaseMayGoBack(t *testing.T) {
	to := Version{1, 34, 0}
	if got := (Wish{From: Version{1, 34, 3}, To: to, Arches: []string{"amd64"}}).Outline()[to].Version(Kubelet); got != "1.34.0" {
		t.Errorf("the kubelet is %s", got)
	}
}

func TestOtherPackingIsNoChange(t *testing.T) {
	v, recorded := Version{1, 34, 0}, Artifact{Name: Runc, Digest: "a", Blob: Blob{Digest: "b"}}
	repacked, rebuilt := Artifact{Name: Runc, Digest: "a", Blob: Blob{Digest: "c"}}, Artifact{Name: Runc, Digest: "d"}
	if got := (Catalog{v: {repacked, rebuilt}}).Prefer(Set{recorded})[v]; !slices.Equal(got, Set{recorded, rebuilt}) {
		t.Errorf("got %v", got)
	}
}
