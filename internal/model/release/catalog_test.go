package release

import (
	"slices"
	"strings"
	"testing"
)

func withEtcd(versions ...string) Catalog {
	c := Catalog{}
	for i, version := range versions {
		c[Version{1, 34, i}] = Set{{Name: Etcd, Version: version, Arch: "amd64"}, {Name: Etcd, Version: version, Arch: "arm64"}}
	}
	return c
}

func TestEtcdSteps(t *testing.T) {
	all := withEtcd("3.5.21", "3.5.37", "3.5.32", "3.6.5", "3.6.11", "3.7.0")
	for _, c := range []struct {
		catalog        Catalog
		from, to, want string
	}{
		{all, "3.5.21", "3.5.37", ""},
		{all, "3.5.32", "3.6.5", ""},
		{all, "3.5.9", "3.6.5", "3.5.37"},
		{all, "3.6.5", "3.7.0", "3.6.11"},
		{all, "3.5.21", "3.7.0", "3.5.37 3.6.11"},
		{withEtcd("3.6.10", "3.7.0"), "3.5.32", "3.7.0", "etcd must run 3.6.11 or a later 3.6 on its way from 3.5.32 to 3.7.0, and no bundle has one"},
	} {
		steps, err := c.catalog.EtcdSteps(c.from, c.to)
		var got []string
		for _, step := range steps {
			if got = append(got, step.Version(Etcd)); len(step) != 2 {
				t.Errorf("a step lacks an architecture: %v", step)
			}
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s to %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

func TestPinsComeFromAnyBundle(t *testing.T) {
	c := withEtcd("3.6.5", "3.6.11")
	pinned, err := c.Resolve(Version{1, 34, 0}, []Pin{{"versions.etcd", []string{Etcd}, "3.6.11"}})
	if err != nil || !slices.Equal(pinned.Artifacts, c[Version{1, 34, 1}]) {
		t.Errorf("got %v, %v", pinned, err)
	}
	_, err = c.Resolve(Version{1, 34, 0}, []Pin{{"versions.etcd", []string{Etcd}, "3.6.7"}})
	if want := "versions.etcd is 3.6.7, and the bundles have etcd only in [3.6.5 3.6.11]"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestMinorsHaveNoGap(t *testing.T) {
	for minor := OldestMinor(); minor <= NewestMinor(); minor++ {
		if row := (Version{1, minor, 0}).Needs(); row.Number != minor {
			t.Errorf("1.%d has the row %+v", minor, row)
		}
	}
}

func TestASecondBundleOfAVersionSuppliesOnlyPinsAndSteps(t *testing.T) {
	v := Version{1, 33, 4}
	first, second := Set{{Name: Etcd, Version: "3.5.21", Arch: "amd64"}}, Set{{Name: Etcd, Version: "3.5.37", Arch: "amd64"}}
	c := Catalog{v: slices.Concat(first, second)}
	if got, err := c.Resolve(v, nil); err != nil || !slices.Equal(got.Artifacts, first) {
		t.Errorf("without a pin: got %v, %v", got, err)
	}
	if got, err := c.Resolve(v, []Pin{{"versions.etcd", []string{Etcd}, "3.5.37"}}); err != nil || !slices.Equal(got.Artifacts, second) {
		t.Errorf("with a pin: got %v, %v", got, err)
	}
	if steps, err := c.EtcdSteps("3.5.21", "3.6.5"); err != nil || !slices.Equal(slices.Concat(steps...), second) {
		t.Errorf("the steps: got %v, %v", steps, err)
	}
}
