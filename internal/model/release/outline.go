package release

import (
	"cmp"
	"slices"
)

// Wish asks which artifacts bring hosts to a version.
type Wish struct {
	// From is what the cluster runs, and the zero value for a new one.
	From, To Version
	Pins     []Pin
	Arches   []string
	// Known are releases whose parts are decided already. Slipway's defaults serve for any other.
	Known Catalog
}

// Outline lists every release on the way, with etcd's steps. An artifact that is not
// known has only its kind, name, version and architecture.
func (w Wish) Outline() Catalog {
	if w.From.CheckSupported() != nil {
		return Catalog{w.To: w.release(w.To, nil, w.Pins)}
	}
	first := w.release(w.From, nil, nil)
	outline, runs := Catalog{}, first
	for _, v := range w.way() {
		if v.Minor < w.From.Minor {
			runs = nil // a restore goes back, and its data needs the older parts
		}
		next := w.release(v, runs, w.Pins)
		outline[v], runs = append(next, w.etcdSteps(runs.Version(Etcd), next.Version(Etcd))...), next
	}
	outline.Add(w.From, first)
	return outline
}

// way lists one release of each minor after From's, and ends with To.
func (w Wish) way() []Version {
	var way []Version
	for minor := w.From.Minor + 1; minor < w.To.Minor; minor++ {
		known, _ := w.Known.Newest(minor)
		way = append(way, cmp.Or(known, NewestOf(minor)))
	}
	return append(way, w.To)
}

// release takes no part back from the version that runs, unless it is pinned.
func (w Wish) release(v Version, runs Set, pins []Pin) Set {
	known, arches := w.Known[v], slices.Clone(w.Arches)
	for _, a := range known {
		arches = append(arches, a.Arch)
	}
	slices.Sort(arches)
	arches = slices.Compact(arches)
	var set Set
	for _, name := range append(Binaries(), Images()...) {
		version, candidates := known.Version(name), known
		if version == "" {
			version = v.Default(name)
			if ownVersion := version != v.Default(Kubelet); ownVersion && Older(version, runs.Version(name)) {
				version = runs.Version(name)
			}
		}
		if i := slices.IndexFunc(pins, func(p Pin) bool { return slices.Contains(p.Names, name) }); i >= 0 {
			version, candidates = pins[i].Version, slices.Concat(known, w.Known.Find(name, pins[i].Version))
		}
		set = append(set, pick(candidates, name, version, arches)...)
	}
	return set.With(nil)
}

func (w Wish) etcdSteps(from, to string) Set {
	var steps Set
	for minor := MinorOf(from); minor < MinorOf(to); minor++ {
		if exit := etcdExits[minor]; from != "" && Older(from, exit) {
			step := cmp.Or(w.Known.etcdStep(minor, exit), newestEtcd[minor])
			steps = append(steps, pick(w.Known.Find(Etcd, step), Etcd, step, w.Arches)...)
		}
	}
	return steps
}

// pick returns one artifact for each architecture: a candidate, or a blank one.
func pick(candidates Set, name, version string, arches []string) Set {
	var set Set
	for _, arch := range arches {
		a := Artifact{Kind: Binary, Name: name, Version: version, Arch: arch}
		if slices.Contains(Images(), name) {
			a.Kind = Image
		}
		if i := slices.IndexFunc(candidates, func(c Artifact) bool { return c.Item() == a.Item() }); i >= 0 {
			a = candidates[i]
		}
		set = append(set, a)
	}
	return set
}
