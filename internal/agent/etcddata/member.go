// Package etcddata manages the data of the host's etcd member: snapshots, backups, restores and resets.
package etcddata

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	memberDatabase = inventory.MemberData + "/snap/db"
	formerData     = layout.EtcdData + "/" + inventory.FormerEtcdMember
)

// Manager saves, restores and resets the data of the host's etcd member.
type Manager struct {
	Store   *inventory.Store
	Keys    *inventory.Keyring
	Runtime *containerd.Client
}

// ResetEtcd moves the member's data away, so that the host can join again. It keeps one old copy, in case the
// cluster that the member left was the one to keep.
func (m *Manager) ResetEtcd(ctx context.Context, _ agentapi.None) error {
	if !hostfs.Exists(inventory.MemberData) {
		return nil
	}
	if err := m.checkEtcdStopped(ctx); err != nil {
		return err
	}
	trees, err := hostfs.NewTreeRemover()
	if err != nil {
		return err
	}
	if err := trees.Remove(formerData); err != nil {
		return err
	}
	if err := os.Rename(inventory.MemberData, formerData); err != nil {
		return err
	}
	return hostfs.SyncPath(layout.EtcdData)
}

func (m *Manager) checkEtcdStopped(ctx context.Context) error {
	inv, err := m.Store.Inventory()
	if err != nil {
		return err
	}
	if _, hasRuntime := inv.Processes[release.Containerd]; !hasRuntime {
		return nil
	}
	pods := m.Runtime.List(ctx)
	if mayRun := pods.Static(release.Etcd).Running || hostfs.Exists(layout.Manifest(release.Etcd)); mayRun || pods.Err != nil {
		return errors.Join(pods.Err, errors.New("etcd's data stays, since etcd may be running"))
	}
	return nil
}

// ReadRevision returns the revision in the member's database. It does not open the file with bbolt, so the lock of a
// running etcd does not hold it up, and damage is only an error.
func ReadRevision(ctx context.Context, _ agentapi.None) (int64, error) {
	revisions, err := etcd.ReadRevisions(ctx, memberDatabase)
	if err != nil && !errors.Is(err, etcd.ErrNoKeys) { // A member that is joining has none yet.
		return 0, fmt.Errorf("read etcd's database: %w", err)
	}
	return revisions.Current, nil
}

// Observe fills in which of etcd's data the host has: the member's own, older copies and snapshots.
func Observe(facts *state.Host) {
	facts.EtcdData = inventory.HasEtcdData()
	facts.Snapshots, facts.Scheduled = storedSnapshots()
	facts.Staged, facts.BeforeRestore = stagedSource(), hostfs.Glob(filepath.Join(layout.EtcdData, inventory.AsidePrefix+"*"))
	if hostfs.Exists(formerData) {
		facts.FormerMember = formerData
	}
	if info, err := os.Stat(memberDatabase); err == nil {
		facts.EtcdSize = info.Size()
	}
}
