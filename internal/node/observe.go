//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/node/sysctl"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func (h *agent) observe(ctx context.Context, req wire.ObserveRequest) (*state.Host, error) {
	system, err := observeSystem()
	if err != nil {
		return nil, err
	}
	facts := state.NewHost(time.Now(), system)
	// Read first: if the swap ends meanwhile, what follows may be from before.
	if facts.Swapping, err = h.store.Restarting(); err != nil {
		return nil, err
	}
	l, err := h.store.observe(facts)
	if errors.Is(err, errLost) {
		l, facts.Remains = h.adopter.Reconstruct(ctx)
		err = errors.Join(h.store.observeRecords(l, facts), l.observe(facts))
	}
	if err != nil {
		return nil, err
	}
	runtime := h.askedRuntime(ctx, l, req.Runtime)
	h.observeRest(ctx, l, facts)
	if req.Paths != nil && facts.Processes[release.Kubelet].Running {
		if facts.DataPath, err = podnet.TryPaths(ctx, *req.Paths); err != nil {
			return nil, fmt.Errorf("try the data path: %w", err)
		}
	}
	facts.System.Runtime, facts.Foreign, facts.Occupied = runtime, l.foreign(req.Runtime != ""), l.occupied(req.Moved)
	if l.underKubeadm() {
		facts.Kubeadm, err = h.adopter.Observe(ctx, l, system, func(next *Inventory, claimed *state.Host) { h.observeRest(ctx, next, claimed) })
	}
	new(wire.Reports).Abridge(facts, req.Reports)
	return facts, err
}

// observeRest fills in all but the records and the ledger's paths.
func (h *agent) observeRest(ctx context.Context, l *Inventory, facts *state.Host) {
	facts.System.Legacy = l.Legacy
	facts.Binaries, facts.Disks = storedBinaries(), observeDisks()
	facts.BootID, facts.WantsReboot = bootID(), wantsReboot()
	observeEtcd(facts)
	for _, ref := range l.Images {
		facts.Imported[ref] = true
	}
	for _, key := range l.Sysctls {
		facts.Sysctls[key] = sysctl.Get(key)
	}
	facts.OnLink = onLink()
	if _, has := l.Processes[layout.PodNetworkUnit]; has {
		facts.Bridged = podnet.Needed(layout.CNIConfig)
	}
	l.observeOverrides(facts)
	h.processes.Observe(ctx, l, facts)
}

// observe fills in the records, and what is at each path that the ledger lists.
func (d *Store) observe(facts *state.Host) (*Inventory, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l, err := d.Inventory()
	if err != nil {
		return nil, err
	}
	return l, errors.Join(d.observeRecords(l, facts), l.observe(facts))
}

// observeRecords reports a damaged record as missing, and names it.
func (d *Store) observeRecords(l *Inventory, facts *state.Host) (err error) {
	facts.Identity, facts.Superseded = l.Identity, l.Superseded
	if facts.Damaged, err = d.damagedInventories(l); err != nil {
		return err
	}
	if facts.Applied, err = observeRecord[state.Applied](d.records, appliedRecord, &facts.Damaged); err != nil {
		return err
	} else if facts.Applied != nil {
		facts.Applied.Spec = nil
	} else if l.Identity != nil && l.Identity.ControlPlane {
		apiServer, controllers := layout.Manifest(release.APIServer), layout.Manifest(release.ControllerManager)
		facts.Fixed = fixedSettings(readLine(apiServer), readLine(controllers), readLine(layout.KubeletConfig))
	}
	if made, err := observeRecord[pendingKeySet](d.records, newKeysRecord, &facts.Damaged); err != nil {
		return err
	} else if made != nil {
		facts.NewKeys = made.summary()
	}
	if facts.Roster, err = observeRecord[state.Roster](d.records, membershipRecord, &facts.Damaged); err != nil {
		return err
	}
	if facts.Course, err = observeRecord[state.Course](d.records, upgradeRecord, &facts.Damaged); err != nil {
		return err
	}
	if facts.Queue, err = observeRecord[state.Queue](d.records, queueRecord, &facts.Damaged); err != nil {
		return err
	}
	facts.Damaged = append(facts.Damaged, d.damagedLogs(facts.Applied)...)
	_, err = observeRecord[Journal](d.records, journalRecord, &facts.Damaged)
	return err
}

// observe fills in what is at each path that the ledger lists.
func (l *Inventory) observe(facts *state.Host) error {
	for path, e := range l.Entries {
		switch e.Kind {
		case kindDir, kindData:
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				facts.Dirs[path] = true
				if e.Owner != "" && belongsTo(e.Owner, info) {
					facts.Owners[path] = e.Owner
				}
			}
		case kindCert:
			if found, ok := readCredential(path, e); ok {
				facts.Credentials[path] = found
			}
		case kindFile, kindKey:
			f, err := loadFile(path)
			switch {
			case err != nil:
				return err
			case f == nil:
			case e.Kind == kindKey:
				noteKey(facts, *f)
			default:
				if facts.Files[path] = describe(*f); facts.Files[path] != e.Written {
					facts.Edited[path] = true
				}
			}
		case kindPart:
		}
	}
	return nil
}

func noteKey(facts *state.Host, f wire.File) {
	facts.Keys[f.Path] = describe(f).Digest
	if f.Path == layout.CACert {
		facts.CA = string(f.Content)
	}
	if i := slices.IndexFunc(state.CAs(), func(ca state.CA) bool { return ca.CertPath() == f.Path }); i >= 0 {
		facts.Authorities[state.CAs()[i]] = pki.ReadAuthorities(f.Content)
	}
}
