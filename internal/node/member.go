//go:build linux

package node

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// removePods forgets the pods only once they have stopped.
func (s *supervisor) removePods(ctx context.Context, pods []string) error {
	l, err := s.store.Inventory()
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(name string) bool { return !l.Processes[name].Pod })
	if len(pods) == 0 {
		return nil
	}
	if err := s.stopPods(ctx, pods, func(string) {}); err != nil {
		return err
	}
	return s.store.update(func(l *Inventory) error {
		for _, name := range pods {
			delete(l.Processes, name)
			delete(l.Entries, layout.Manifest(name))
		}
		return nil
	}, nil)
}

// The folders in etcd's data folder.
const (
	etcdMember       = "member"
	formerEtcdMember = "former-member"
)

// etcdManager saves, restores and resets the data of the host's etcd member.
type etcdManager struct {
	store   *Store
	keys    *keyring
	runtime *runtimeClient
}

// newEtcdManager returns a manager for the host that has these parts.
func newEtcdManager(store *Store, keys *keyring, runtime *runtimeClient) *etcdManager {
	return &etcdManager{store: store, keys: keys, runtime: runtime}
}

// resetEtcd keeps one old copy of the data, in case the cluster that the member
// left was not the one to keep.
func (m *etcdManager) resetEtcd(ctx context.Context, _ wire.None) error {
	const data, aside = layout.EtcdData + "/" + etcdMember, layout.EtcdData + "/" + formerEtcdMember
	if !exists(data) {
		return nil
	}
	if err := m.checkEtcdStopped(ctx); err != nil {
		return err
	}
	trees, err := newTreeRemover()
	if err != nil {
		return err
	}
	if err := trees.remove(aside); err != nil {
		return err
	}
	if err := os.Rename(data, aside); err != nil {
		return err
	}
	return syncPath(layout.EtcdData)
}

func (m *etcdManager) checkEtcdStopped(ctx context.Context) error {
	l, err := m.store.Inventory()
	if err != nil {
		return err
	}
	if _, hasRuntime := l.Processes[release.Containerd]; !hasRuntime {
		return nil
	}
	if pods := m.runtime.list(ctx); pods.err != nil || pods.static(release.Etcd).Running || exists(layout.Manifest(release.Etcd)) {
		return errors.Join(pods.err, errors.New("etcd's data stays, since etcd may be running"))
	}
	return nil
}

// demote changes the identity last, so that one that is cut short is done again.
func (h *agent) demote(ctx context.Context, identity state.Identity) error {
	l, err := h.store.Inventory()
	if err != nil {
		return err
	}
	var secrets []string
	for path, e := range l.Entries {
		credential := e.Kind == kindKey || e.Kind == kindCert || e.Kind == kindPart
		if credential && strings.HasPrefix(path, layout.Kubernetes+"/") && path != layout.CACert {
			secrets = append(secrets, path)
		}
	}
	if err := h.store.RemoveFiles(ctx, secrets); err != nil {
		return err
	}
	if err := removeKeyCopies(); err != nil {
		return err
	}
	if err := h.store.dropSavedKeys(); err != nil {
		return err
	}
	for _, name := range []string{appliedRecord, membershipRecord, upgradeRecord, queueRecord, historyRecord, issuedRecord} {
		if err := h.store.removeRecord(name); err != nil {
			return err
		}
	}
	return h.store.setIdentity(ctx, identity)
}

// dropSavedKeys removes the copies of keys and kubeconfigs that were made when one was replaced or removed.
func (d *Store) dropSavedKeys() error {
	for _, pattern := range []string{layout.PKI, layout.Kubernetes + "/*.conf"} {
		copies, err := filepath.Glob(filepath.Join(d.records, "saved", "*", pattern))
		for _, path := range copies {
			err = errors.Join(err, os.RemoveAll(path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WithholdEmptyEtcd takes etcd's manifest away before the kubelet starts, if the member's
// data is missing. A founder's would make a new, empty cluster.
func WithholdEmptyEtcd() error {
	l, err := newAgent().store.Inventory()
	if err != nil || l.Identity == nil || !l.Identity.Bootstrapped || hasEtcdData() {
		return err
	}
	return removeDurably(layout.Manifest(release.Etcd))
}

// observeEtcd fills in which of etcd's data the host has: the member's own, older copies and snapshots.
func observeEtcd(facts *state.Host) {
	facts.EtcdData, facts.Snapshots = hasEtcdData(), storedSnapshots()
	facts.Staged, facts.BeforeRestore = stagedSource(), glob(filepath.Join(layout.EtcdData, asidePrefix+"*"))
	if former := filepath.Join(layout.EtcdData, formerEtcdMember); exists(former) {
		facts.FormerMember = former
	}
	if info, err := os.Stat(filepath.Join(layout.EtcdData, etcdMember, "snap", "db")); err == nil {
		facts.EtcdSize = info.Size()
	}
}
