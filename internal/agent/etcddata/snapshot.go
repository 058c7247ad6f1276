package etcddata

import (
	"cmp"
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
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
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

// keyCopy returns where a folder with etcd's data keeps its copy of a key.
func keyCopy(folder, key string) string {
	return filepath.Join(folder, snapshotKeys, strings.TrimPrefix(key, layout.PKI))
}

// clusterKeys returns the inventory of a host that is in a cluster, and its whole key set.
func (m *Manager) clusterKeys(ctx context.Context) (*inventory.Inventory, pki.Files, error) {
	inv, err := m.Store.Inventory()
	if err != nil || inv.Identity == nil {
		return nil, nil, cmp.Or(err, errors.New("this host belongs to no cluster"))
	}
	keys, err := m.Keys.ExportKeys(ctx, slices.Collect(maps.Keys(inv.Identity.Digests)))
	return inv, keys, err
}

// TakeSnapshot stores a snapshot of etcd, with the keys, on the host. Its folder gets its final name only once the
// snapshot is verified.
func (m *Manager) TakeSnapshot(ctx context.Context, s state.Snapshot) error {
	inv, keys, err := m.clusterKeys(ctx)
	if err != nil {
		return err
	}
	aside, final := layout.PartialSnapshot, filepath.Join(layout.Snapshots, filepath.Base(s.Name))
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(aside) }() // the next snapshot tries again
	for path, content := range keys {
		copied := keyCopy(aside, path)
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
		copied := keyCopy(folder, path)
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

// storedSnapshots returns when each of the upgrades' snapshots was taken, and the scheduled ones. It skips a folder
// whose record cannot be read, so that folder is neither relied on nor pruned.
func storedSnapshots() (ofUpgrades map[string]time.Time, scheduled []state.ScheduledSnapshot) {
	ofUpgrades = map[string]time.Time{}
	for _, folder := range hostfs.Glob(layout.Snapshots + "/[^.]*") {
		info, _ := hostfs.ReadRecord[agentapi.StoredSnapshot](folder, snapshotRecord)
		data, err := os.Stat(filepath.Join(folder, snapshotData))
		switch name := filepath.Base(folder); {
		case info == nil:
		case !state.IsScheduled(name):
			ofUpgrades[name] = info.Taken
		case err == nil:
			snapshot := state.Snapshot{Name: name, Kubernetes: info.Kubernetes}
			scheduled = append(scheduled, state.ScheduledSnapshot{Snapshot: snapshot, Taken: info.Taken, Size: data.Size()})
		}
	}
	return ofUpgrades, scheduled
}

// captureFile loses its name before it gets any content, so its space comes back
// however the agent ends.
const captureFile = ".backup.db"

// Capture takes and verifies a snapshot for a backup. It attaches the data to the call, and returns the keys and
// records that belong with it.
func (m *Manager) Capture(ctx context.Context, dataID string, call *agentapi.Call) (c agentapi.Captured, err error) {
	inv, keys, err := m.clusterKeys(ctx)
	if err != nil {
		return c, err
	}
	c.Identity, c.Keys, c.Taken = *inv.Identity, keys, time.Now().UTC()
	if c.Applied, err = hostfs.ReadRecord[state.Applied](m.Store.Records, inventory.AppliedRecord); err != nil {
		return c, err
	}
	file, err := os.OpenFile(filepath.Join(m.Store.Records, captureFile), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return c, err
	}
	call.Attach(file)
	if err := os.Remove(file.Name()); err != nil {
		return c, err
	}
	call.Progress("reading the snapshot from etcd")
	if err := streamEtcd(ctx, io.NewOffsetWriter(file, 0)); err != nil {
		return c, fmt.Errorf("save the snapshot in %s: %w", m.Store.Records, err)
	}
	call.Progress("checking its pages and its Secrets")
	c.Snapshot, err = etcd.VerifySnapshot(ctx, file, c.Keys[layout.EncryptionConfig])
	if err == nil && dataID != "" {
		c.OtherData, err = etcd.LacksDataID(ctx, file, c.Snapshot, dataID)
	}
	return c, err
}
