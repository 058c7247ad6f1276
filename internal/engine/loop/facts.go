package loop

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// facts is the newest that a run knows of each part of the cluster.
type facts struct {
	state.Cluster
	// hostStamps and clusterStamp say when each host, and etcd with the API, were asked.
	hostStamps   map[netip.Addr]int64
	clusterStamp int64
	// fresh says that all of it was observed after the last step ended.
	fresh bool
	// freshHosts has the hosts of which that is true in any case, as it then is of etcd and the API.
	freshHosts map[netip.Addr]bool
	// givenUp hosts stay unknown for the rest of the run.
	givenUp map[netip.Addr]bool
}

func newFacts(observed state.Cluster) facts {
	observed.Hosts = maps.Clone(observed.Hosts) // facts are replaced, and never edited
	return facts{Cluster: observed, hostStamps: map[netip.Addr]int64{}, freshHosts: map[netip.Addr]bool{}, givenUp: map[netip.Addr]bool{}}
}

// absorb keeps each part of an observation unless a later one is already in.
func (f *facts) absorb(o Observation) {
	for addr, fact := range o.Hosts {
		if o.Stamp > f.hostStamps[addr] && !f.givenUp[addr] {
			f.hostStamps[addr], f.Hosts[addr] = o.Stamp, fact
		}
	}
	if o.Extent >= HostsAndCluster && o.Stamp > f.clusterStamp {
		f.clusterStamp, f.Etcd, f.API = o.Stamp, o.Etcd, o.API
		if o.Addons != nil {
			f.Addons = o.Addons
		}
	}
	f.fresh = f.fresh || o.Extent == Everything
}

// age is told that a step has ended, after which anything may be different.
func (f *facts) age() {
	f.fresh = false
	clear(f.freshHosts)
}

// areFresh takes nil for all hosts.
func (f *facts) areFresh(hosts []netip.Addr) bool {
	isOld := func(addr netip.Addr) bool { return !f.freshHosts[addr] }
	return f.fresh || hosts != nil && !slices.ContainsFunc(hosts, isOld)
}

func (f *facts) giveUp(addr netip.Addr, cause error) {
	f.givenUp[addr], f.Hosts[addr] = true, state.Observed[state.Host](nil, cause)
}
