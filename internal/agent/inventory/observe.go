package inventory

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Observe fills in the records, and what is at each path that the inventory lists.
func (s *Store) Observe(facts *state.Host) (*Inventory, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inv, err := s.Inventory()
	if err != nil {
		return nil, err
	}
	return inv, errors.Join(s.ObserveRecords(inv, facts), inv.Observe(facts))
}

// ObserveRecords reports a damaged record as missing, and names it.
func (s *Store) ObserveRecords(inv *Inventory, facts *state.Host) (err error) {
	facts.Identity, facts.Superseded = inv.Identity, inv.Superseded
	if facts.Damaged, err = s.damagedInventories(inv); err != nil {
		return err
	}
	var made *pendingKeySet
	if err := cmp.Or(
		observeRecord(s.Records, AppliedRecord, &facts.Applied, &facts.Damaged),
		observeRecord(s.Records, newKeysRecord, &made, &facts.Damaged),
		observeRecord(s.Records, MembershipRecord, &facts.Membership, &facts.Damaged),
		observeRecord(s.Records, UpgradeRecord, &facts.Upgrade, &facts.Damaged),
		observeRecord(s.Records, QueueRecord, &facts.Queue, &facts.Damaged),
	); err != nil {
		return err
	}
	if made != nil {
		facts.NewKeys = made.summary()
	}
	if facts.Applied != nil {
		facts.Applied.Spec = nil
	} else if inv.Identity != nil && inv.Identity.ControlPlane {
		apiServer, controllers := layout.Manifest(release.APIServer), layout.Manifest(release.ControllerManager)
		facts.Fixed = fixedSettings(hostfs.ReadLine(apiServer), hostfs.ReadLine(controllers), hostfs.ReadLine(layout.KubeletConfig))
	}
	facts.Damaged = append(facts.Damaged, s.damagedLogs(facts.Applied)...)
	return observeRecord(s.Records, JournalRecord, new(*Journal), &facts.Damaged)
}

// Observe fills in what is at each path that the inventory lists.
func (inv *Inventory) Observe(facts *state.Host) error {
	for path, e := range inv.Entries {
		switch e.Kind {
		case KindDir, KindData:
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				facts.Dirs[path] = true
				if e.Owner != "" && belongsTo(e.Owner, info) {
					facts.Owners[path] = e.Owner
				}
			}
		case KindCert:
			if found, ok := ReadCredential(path, e); ok {
				facts.Credentials[path] = found
			}
		case KindFile, KindKey:
			f, err := hostfs.LoadFile(path)
			switch {
			case err != nil:
				return err
			case f == nil:
			case e.Kind == KindKey:
				NoteKey(facts, *f)
			default:
				if facts.Files[path] = hostfs.Describe(*f); facts.Files[path] != e.Written {
					facts.Edited[path] = true
				}
				if e.Secret && facts.Files[path].Open() {
					facts.OpenSecrets = append(facts.OpenSecrets, path)
				}
			}
		case KindPart:
		}
	}
	slices.Sort(facts.OpenSecrets)
	return nil
}

// NoteKey adds a file of the key set to the facts.
func NoteKey(facts *state.Host, f agentapi.File) {
	facts.Keys[f.Path] = hostfs.Describe(f).Digest
	if f.Path == layout.CACert {
		facts.CA = string(f.Content)
	}
	if i := slices.IndexFunc(state.CAs(), func(ca state.CA) bool { return ca.CertPath() == f.Path }); i >= 0 {
		facts.Authorities[state.CAs()[i]] = pki.ReadAuthorities(f.Content)
	}
}

// fixedSettings reads what a cluster can never change from the files of a control plane. What they do not show stays empty.
func fixedSettings(apiServer, controllerManager, kubeletConfig string) state.FixedSettings {
	var kubelet struct{ ClusterDomain string }
	_ = yaml.Unmarshal([]byte(kubeletConfig), &kubelet) // a damaged file shows nothing
	found := state.FixedSettings{
		PodCIDRs:  ownFlags(release.ControllerManager, controllerManager).Last("cluster-cidr"),
		DNSDomain: kubelet.ClusterDomain,
	}
	if flags := ownFlags(release.APIServer, apiServer); flags != nil {
		found.ServiceCIDRs = flags.Last("service-cluster-ip-range")
		found.EtcdPrefix = path.Join("/", cmp.Or(flags.Last("etcd-prefix"), "/registry"))
	}
	return found
}

// ownFlags returns nil unless Slipway wrote the manifest, and it can still be read.
func ownFlags(name, manifest string) kubeadm.Flags {
	asJSON, err := yaml.YAMLToJSON([]byte(manifest))
	if err != nil || !strings.Contains(manifest, state.FingerprintAnnotation) {
		return nil
	}
	pod, _ := kubeadm.ParsePod(name, asJSON) // one that is no pod has no flags
	return pod.Flags
}
