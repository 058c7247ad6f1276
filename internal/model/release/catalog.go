package release

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// Release is a Kubernetes version with the artifacts that go with it.
type Release struct {
	Kubernetes Version `json:"kubernetes"`
	Artifacts  Set     `json:"artifacts"`
}

// Equal says whether both are the same bytes.
func (r Release) Equal(other Release) bool {
	return r.Kubernetes == other.Kubernetes && slices.Equal(r.Artifacts, other.Artifacts)
}

// Catalog is all the artifacts that are at hand, by Kubernetes version. Of namesakes
// under one version, the first belongs to it; pins and etcd's steps can use the rest.
type Catalog map[Version]Set

// Add puts artifacts after those that a version has, unless it has them.
func (c Catalog) Add(v Version, set Set) {
	for _, a := range set {
		c[v] = lists.AppendNew(c[v], a)
	}
}

// Versions lists the Kubernetes versions, oldest first.
func (c Catalog) Versions() []Version { return slices.SortedFunc(maps.Keys(c), Version.Compare) }

// All lists each artifact once, those of the newest version first.
func (c Catalog) All() Set {
	all := Catalog{}
	for _, v := range slices.Backward(c.Versions()) {
		all.Add(Version{}, c[v])
	}
	return all[Version{}]
}

// Prefer returns a copy in which artifacts give way to recorded ones with the same
// content. Bytes that were only packed differently are then no change.
func (c Catalog) Prefer(recorded Set) Catalog {
	preferred := Catalog{}
	for v, set := range c {
		for _, a := range set {
			if i := slices.IndexFunc(recorded, a.SameContent); i >= 0 {
				a = recorded[i]
			}
			preferred.Add(v, Set{a})
		}
	}
	return preferred
}

// Newest returns the latest patch release of a minor.
func (c Catalog) Newest(minor int) (Version, bool) {
	var newest Version
	for v := range c {
		if v.Minor == minor && v.Compare(newest) > 0 {
			newest = v
		}
	}
	return newest, newest != Version{}
}

// Find returns one version of an artifact, for every architecture that has it.
func (c Catalog) Find(name, version string) Set {
	var found Set
	for _, v := range c.Versions() {
		found = found.filledFrom(slices.DeleteFunc(c[v].Only(name), func(a Artifact) bool { return a.Version != version }))
	}
	return found
}

// Has says whether an artifact's bytes are at hand.
func (c Catalog) Has(a Artifact) bool {
	for _, set := range c {
		if slices.Contains(set, a) {
			return true
		}
	}
	return false
}

// versions lists those of an artifact, oldest first.
func (c Catalog) versions(name string) []string {
	var versions []string
	for _, set := range c {
		for _, a := range set.Only(name) {
			versions = append(versions, a.Version)
		}
	}
	slices.SortFunc(versions, func(a, b string) int {
		switch {
		case Older(a, b):
			return -1
		case Older(b, a):
			return 1
		}
		return cmp.Compare(a, b)
	})
	return slices.Compact(versions)
}

// Pin fixes the version of artifacts that are released together.
type Pin struct {
	// Field is its name in the cluster file.
	Field   string
	Names   []string
	Version string
}

// Resolve returns a version's artifacts, with the pinned ones from whichever
// bundle has them.
func (c Catalog) Resolve(v Version, pins []Pin) (Release, error) {
	set := Set(nil).filledFrom(c[v]).With(nil)
	var errs []error
	for _, pin := range pins {
		for _, name := range pin.Names {
			if set.Version(name) == pin.Version {
				continue
			}
			found := c.Find(name, pin.Version)
			if len(found) == 0 {
				errs = append(errs, fmt.Errorf("%s is %s, and the bundles have %s only in %v",
					pin.Field, pin.Version, name, c.versions(name)))
				break
			}
			set = set.With(found)
		}
	}
	return Release{v, set}, errors.Join(errs...)
}

// Widen adds to a set the other architectures of its artifacts.
func (c Catalog) Widen(s Set) Set {
	wide := slices.Clone(s)
	for _, a := range s {
		wide = wide.filledFrom(c.Find(a.Name, a.Version))
	}
	return wide.With(nil)
}

// EtcdSteps returns the versions that etcd must run on its way from one version
// to another, in order and without either of the two.
func (c Catalog) EtcdSteps(from, to string) ([]Set, error) {
	var steps []Set
	for minor := MinorOf(from); minor < MinorOf(to); minor++ {
		exit := cmp.Or(etcdExits[minor], fmt.Sprintf("3.%d.0", minor))
		if !Older(from, exit) {
			continue
		}
		step := c.etcdStep(minor, exit)
		if step == "" {
			return nil, fmt.Errorf("etcd must run %s or a later 3.%d on its way from %s to %s, and no bundle has one",
				exit, minor, from, to)
		}
		steps = append(steps, c.Find(Etcd, step))
	}
	return steps, nil
}

// etcdStep returns the newest etcd of a minor that is not older than exit, or "".
func (c Catalog) etcdStep(minor int, exit string) string {
	for _, v := range slices.Backward(c.versions(Etcd)) {
		if MinorOf(v) == minor && !Older(v, exit) {
			return v
		}
	}
	return ""
}
