//go:build linux

package etcddata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// The parts of a snapshot's folder.
const (
	snapshotRecord = "snapshot.json"
	snapshotData   = "etcd.db"
	snapshotKeys   = "pki"
)

// TakeSnapshot stores a snapshot of etcd, with the keys, on the host. Its folder gets its final name only once the
// snapshot is verified.
func (m *Manager) TakeSnapshot(ctx context.Context, s state.Snapshot) error {
	inv, err := m.store.Inventory()
	if err != nil {
		return err
	}
	if inv.Identity == nil {
		return errors.New("this host belongs to no cluster")
	}
	keys, err := m.keys.ExportKeys(ctx, slices.Collect(maps.Keys(inv.Identity.Digests)))
	if err != nil {
		return err
	}
	aside, final := layout.Snapshots+"/.partial", filepath.Join(layout.Snapshots, filepath.Base(s.Name))
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(aside) }() // the next snapshot tries again
	for path, content := range keys {
		copied := filepath.Join(aside, snapshotKeys, strings.TrimPrefix(path, layout.PKI))
		if err := errors.Join(os.MkdirAll(filepath.Dir(copied), 0o700), hostfs.WriteFile(copied, content, 0o600)); err != nil {
			return err
		}
	}
	data := filepath.Join(aside, snapshotData)
	if err := hostfs.WriteStream(data, 0o600, func(w io.Writer) error { return streamEtcd(ctx, w) }); err != nil {
		return err
	}
	file, err := os.Open(data)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := etcd.VerifySnapshot(ctx, file, keys[layout.EncryptionConfig]); err != nil {
		return err
	}
	if err := hostfs.WriteRecord(aside, snapshotRecord, agentapi.StoredSnapshot{
		Snapshot: s, KeySet: inv.Identity.KeySet, Taken: time.Now(), Etcd: inv.Processes[release.Etcd].Artifact.Version,
	}); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(final), os.Rename(aside, final)); err != nil {
		return err
	}
	return errors.Join(hostfs.SyncPath(layout.Snapshots), hostfs.SyncPath(layout.Records))
}

// ReadSnapshot verifies a snapshot on the host, and returns its record and keys.
func ReadSnapshot(ctx context.Context, name string) (agentapi.StoredSnapshot, error) {
	return openSnapshot(ctx, filepath.Join(layout.Snapshots, filepath.Base(name)))
}

// openSnapshot verifies the keys and the data in a snapshot's folder.
func openSnapshot(ctx context.Context, folder string) (agentapi.StoredSnapshot, error) {
	stored, err := hostfs.ReadRecord[agentapi.StoredSnapshot](folder, snapshotRecord)
	if stored == nil {
		return agentapi.StoredSnapshot{}, errors.Join(err, errors.New(folder+" is no snapshot"))
	}
	stored.Keys = pki.Files{}
	for path, digest := range stored.Digests {
		copied := filepath.Join(folder, snapshotKeys, strings.TrimPrefix(path, layout.PKI))
		if stored.Keys[path], err = os.ReadFile(copied); err != nil {
			return agentapi.StoredSnapshot{}, err
		}
		if state.Digest(stored.Keys[path]) != digest {
			return agentapi.StoredSnapshot{}, fmt.Errorf("%s has changed", copied)
		}
	}
	file, err := os.Open(filepath.Join(folder, snapshotData))
	if err != nil {
		return agentapi.StoredSnapshot{}, err
	}
	defer file.Close()
	_, err = etcd.VerifySnapshot(ctx, file, stored.Keys[layout.EncryptionConfig])
	return *stored, err
}

func streamEtcd(ctx context.Context, w io.Writer) error {
	var pems [3][]byte
	for i, name := range []string{"healthcheck-client.crt", "healthcheck-client.key", "ca.crt"} {
		var err error
		if pems[i], err = os.ReadFile(layout.PKI + "/etcd/" + name); err != nil {
			return err
		}
	}
	config, err := pki.ClientTLS(pems[0], pems[1], pems[2])
	if err != nil {
		return err
	}
	client, err := etcd.New("127.0.0.1:"+strconv.Itoa(layout.EtcdClientPort), config, new(net.Dialer).DialContext)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return client.Snapshot(ctx, w)
}

// storedSnapshots returns when each snapshot was taken. It skips a folder whose record cannot be read, so that
// folder is neither relied on nor pruned.
func storedSnapshots() map[string]time.Time {
	taken := map[string]time.Time{}
	folders := hostfs.Glob(layout.Snapshots + "/[^.]*")
	for _, folder := range folders {
		if info, _ := hostfs.ReadRecord[agentapi.StoredSnapshot](folder, snapshotRecord); info != nil {
			taken[filepath.Base(folder)] = info.Taken
		}
	}
	return taken
}
