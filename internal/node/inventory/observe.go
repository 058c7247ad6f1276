//go:build linux

package inventory

import (
	"errors"
	"os"
	"slices"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Observe fills in the records, and what is at each path that the ledger lists.
func (d *Store) Observe(facts *state.Host) (*Inventory, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l, err := d.Inventory()
	if err != nil {
		return nil, err
	}
	return l, errors.Join(d.ObserveRecords(l, facts), l.Observe(facts))
}

// ObserveRecords reports a damaged record as missing, and names it.
func (d *Store) ObserveRecords(l *Inventory, facts *state.Host) (err error) {
	facts.Identity, facts.Superseded = l.Identity, l.Superseded
	if facts.Damaged, err = d.damagedInventories(l); err != nil {
		return err
	}
	if facts.Applied, err = observeRecord[state.Applied](d.Records, AppliedRecord, &facts.Damaged); err != nil {
		return err
	} else if facts.Applied != nil {
		facts.Applied.Spec = nil
	} else if l.Identity != nil && l.Identity.ControlPlane {
		apiServer, controllers := layout.Manifest(release.APIServer), layout.Manifest(release.ControllerManager)
		facts.Fixed = fixedSettings(hostfs.ReadLine(apiServer), hostfs.ReadLine(controllers), hostfs.ReadLine(layout.KubeletConfig))
	}
	if made, err := observeRecord[pendingKeySet](d.Records, newKeysRecord, &facts.Damaged); err != nil {
		return err
	} else if made != nil {
		facts.NewKeys = made.summary()
	}
	if facts.Roster, err = observeRecord[state.Roster](d.Records, MembershipRecord, &facts.Damaged); err != nil {
		return err
	}
	if facts.Course, err = observeRecord[state.Course](d.Records, UpgradeRecord, &facts.Damaged); err != nil {
		return err
	}
	if facts.Queue, err = observeRecord[state.Queue](d.Records, QueueRecord, &facts.Damaged); err != nil {
		return err
	}
	facts.Damaged = append(facts.Damaged, d.damagedLogs(facts.Applied)...)
	_, err = observeRecord[Journal](d.Records, JournalRecord, &facts.Damaged)
	return err
}

// Observe fills in what is at each path that the ledger lists.
func (l *Inventory) Observe(facts *state.Host) error {
	for path, e := range l.Entries {
		switch e.Kind {
		case kindDir, KindData:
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
			}
		case KindPart:
		}
	}
	return nil
}

func NoteKey(facts *state.Host, f wire.File) {
	facts.Keys[f.Path] = hostfs.Describe(f).Digest
	if f.Path == layout.CACert {
		facts.CA = string(f.Content)
	}
	if i := slices.IndexFunc(state.CAs(), func(ca state.CA) bool { return ca.CertPath() == f.Path }); i >= 0 {
		facts.Authorities[state.CAs()[i]] = pki.ReadAuthorities(f.Content)
	}
}
