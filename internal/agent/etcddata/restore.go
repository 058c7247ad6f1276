package etcddata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/client/etcd/restore"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const (
	stagedData   = layout.EtcdData + "/" + inventory.StagedFolder
	stagedRecord = "staged.json"
)

// stagedSource names what the staged data was restored from. It is "" unless the staged data is complete.
func stagedSource() string {
	source, _ := hostfs.ReadRecord[string](stagedData, stagedRecord)
	if source != nil && hostfs.Exists(stagedData+"/data/"+inventory.EtcdMember) {
		return *source
	}
	return ""
}

// StageRestore builds a member's data from a snapshot, or from the member's own database, in a folder beside the
// data in use.
func (m *Manager) StageRestore(ctx context.Context, req agentapi.StageRequest, body io.Reader) (err error) {
	if req.Own {
		if err := m.checkEtcdStopped(ctx); err != nil {
			return err
		}
	}
	inv, err := m.Store.Inventory()
	if err != nil {
		return err
	}
	if err := m.Store.Install([]agentapi.Dir{{Path: inv.DataDir(layout.EtcdData), Mode: 0o700, Data: true}}, nil, nil); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(stagedData), os.Mkdir(stagedData, 0o700)); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(stagedData) // it may have filled the disk of a running member
		}
	}()
	upload := filepath.Join(stagedData, snapshotData)
	database := upload
	switch {
	case req.Own:
		database = memberDatabase
	case req.Snapshot != "":
		database = filepath.Join(layout.Snapshots, filepath.Base(req.Snapshot), snapshotData)
	default:
		if err := hostfs.WriteStream(upload, 0o600, func(w io.Writer) error { _, err := io.Copy(w, body); return err }); err != nil {
			return err
		}
	}
	options := restore.Options{Name: req.Name, PeerURL: req.PeerURL, Token: req.Token, Raw: req.Own, Now: time.Now()}
	if err := restore.Data(database, stagedData+"/data", options); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(upload), hostfs.SyncTree(stagedData)); err != nil {
		return err
	}
	return hostfs.WriteRecord(stagedData, stagedRecord, req.Source)
}

// SetAside moves the member's data out of the way of a restore. It keeps a copy of the keys with the data, since
// only they can decrypt its Secrets.
func (m *Manager) SetAside(ctx context.Context, dropRecords bool) error {
	if hostfs.Exists(inventory.MemberData) {
		if err := m.checkEtcdStopped(ctx); err != nil {
			return err
		}
		inv, err := m.Store.Inventory()
		if err != nil {
			return err
		}
		aside := filepath.Join(layout.EtcdData, inventory.AsidePrefix+time.Now().UTC().Format("20060102T150405.000Z"))
		if err := os.Mkdir(aside, 0o700); err != nil {
			return err
		}
		for path, e := range inv.Entries {
			if e.Kind != inventory.KindKey {
				continue
			}
			if f, err := hostfs.LoadFile(path); err != nil {
				return err
			} else if f != nil {
				f.Path = keyCopy(aside, path)
				if err := hostfs.PlaceFile(*f); err != nil {
					return err
				}
			}
		}
		if err := os.Rename(inventory.MemberData, filepath.Join(aside, inventory.EtcdMember)); err != nil {
			return err
		}
		if err := errors.Join(hostfs.SyncPath(aside), hostfs.SyncPath(layout.EtcdData)); err != nil {
			return err
		}
	}
	if !dropRecords {
		return nil
	}
	return errors.Join(
		m.Store.RemoveRecord(inventory.AppliedRecord),
		m.Store.RemoveRecord(inventory.MembershipRecord),
		m.Store.RemoveRecord(inventory.UpgradeRecord),
	)
}

// PlaceRestored makes the staged data the member's own. It refuses data that was staged from another source.
func PlaceRestored(_ context.Context, source string) error {
	if stagedSource() != source {
		return fmt.Errorf("%s does not hold the data to restore", stagedData)
	}
	if err := os.Rename(stagedData+"/data/"+inventory.EtcdMember, inventory.MemberData); err != nil {
		return err
	}
	return errors.Join(hostfs.SyncPath(layout.EtcdData), os.RemoveAll(stagedData))
}

// RemoveKeyCopies removes the keys that were set aside with old data, and the snapshots, which hold keys too.
func RemoveKeyCopies() error {
	return hostfs.RemoveMatches(filepath.Join(layout.EtcdData, inventory.AsidePrefix+"*", snapshotKeys), layout.Snapshots)
}
