//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/etcd/restore"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// These folders are in etcd's own, so that a rename can move data in and out.
const (
	// stagedFolder holds restored data until it is put in place.
	stagedFolder = "slipway-restore"
	// asidePrefix, followed by the time, names a folder with the data from before a restore.
	asidePrefix = "before-restore-"
)

const (
	stagedData   = layout.EtcdData + "/" + stagedFolder
	stagedRecord = "staged.json"
)

// stagedSource is "" unless staged data is whole.
func stagedSource() string {
	if source, _ := readRecord[string](stagedData, stagedRecord); source != nil && exists(stagedData+"/data/"+etcdMember) {
		return *source
	}
	return ""
}

func (m *etcdManager) stageRestore(ctx context.Context, req wire.StageRequest, body io.Reader) (err error) {
	if req.Own {
		if err := m.checkEtcdStopped(ctx); err != nil {
			return err
		}
	}
	l, err := m.store.Inventory()
	if err != nil {
		return err
	}
	if err := m.store.install([]wire.Dir{{Path: l.dataDir(layout.EtcdData), Mode: 0o700, Data: true}}, nil, nil); err != nil {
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
		database = filepath.Join(layout.EtcdData, etcdMember, "snap", "db")
	case req.Snapshot != "":
		database = filepath.Join(layout.Snapshots, filepath.Base(req.Snapshot), snapshotData)
	default:
		if err := writeStream(upload, 0o600, func(w io.Writer) error { _, err := io.Copy(w, body); return err }); err != nil {
			return err
		}
	}
	if err := restore.Data(database, stagedData+"/data", restore.Options{Name: req.Name, PeerURL: req.PeerURL, Token: req.Token, Raw: req.Own, Now: time.Now()}); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(upload), syncTree(stagedData)); err != nil {
		return err
	}
	return writeRecord(stagedData, stagedRecord, req.Source)
}

func syncTree(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncPath(path)
	})
}

// setAside keeps the keys with the data, whose Secrets only they can read.
func (m *etcdManager) setAside(ctx context.Context, dropRecords bool) error {
	if data := filepath.Join(layout.EtcdData, etcdMember); exists(data) {
		if err := m.checkEtcdStopped(ctx); err != nil {
			return err
		}
		l, err := m.store.Inventory()
		if err != nil {
			return err
		}
		aside := filepath.Join(layout.EtcdData, asidePrefix+time.Now().UTC().Format("20060102T150405.000Z"))
		if err := os.Mkdir(aside, 0o700); err != nil {
			return err
		}
		for path, e := range l.Entries {
			if e.Kind != kindKey {
				continue
			}
			if f, err := loadFile(path); err != nil {
				return err
			} else if f != nil {
				f.Path = filepath.Join(aside, snapshotKeys, strings.TrimPrefix(path, layout.PKI))
				if err := placeFile(*f); err != nil {
					return err
				}
			}
		}
		if err := os.Rename(data, filepath.Join(aside, etcdMember)); err != nil {
			return err
		}
		if err := errors.Join(syncPath(aside), syncPath(layout.EtcdData)); err != nil {
			return err
		}
	}
	if !dropRecords {
		return nil
	}
	return errors.Join(m.store.removeRecord(appliedRecord), m.store.removeRecord(membershipRecord), m.store.removeRecord(upgradeRecord))
}

func placeRestored(_ context.Context, source string) error {
	if stagedSource() != source {
		return fmt.Errorf("%s does not hold the data to restore", stagedData)
	}
	if err := os.Rename(stagedData+"/data/"+etcdMember, filepath.Join(layout.EtcdData, etcdMember)); err != nil {
		return err
	}
	return errors.Join(syncPath(layout.EtcdData), os.RemoveAll(stagedData))
}

func (s *supervisor) stopUnit(ctx context.Context, req wire.StopRequest) error {
	if _, err := s.store.Process(req.Process); err != nil {
		return err
	}
	if err := s.units.stop(ctx, req.Process+".service"); err != nil {
		return err
	}
	return s.store.putSide(side{}, req.Clear)
}

// removeKeyCopies removes the keys that were set aside with old data, and the snapshots, which hold keys too.
func removeKeyCopies() error {
	copies := glob(filepath.Join(layout.EtcdData, asidePrefix+"*", snapshotKeys))
	for _, folder := range append(copies, layout.Snapshots) {
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
	}
	return nil
}
