package inventory

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// pendingKeySet is a whole key set in one record, so that it exists entirely or not
// at all. It lasts until its host is enrolled with it.
type pendingKeySet struct {
	state.KeySet
	Files pki.Files `json:"files"`
}

func (k pendingKeySet) summary() *state.KeySet {
	k.Digests = map[string]string{}
	for path, content := range k.Files {
		k.Digests[path] = state.Digest(content)
	}
	return &k.KeySet
}

// MakeKeys makes a new cluster's key set, unless it has made one already. It refuses on a host that is not blank.
func (k *Keyring) MakeKeys(_ context.Context, req agentapi.KeyChange) error {
	k.store.mu.Lock()
	defer k.store.mu.Unlock()
	inv, err := k.store.Inventory()
	if err != nil {
		return err
	}
	if inv.Identity != nil || HasEtcdData() {
		return errors.New("this host is not blank, so it cannot start a new cluster")
	}
	if made, err := hostfs.ReadIntact[pendingKeySet](k.store.Records, newKeysRecord); made != nil || err != nil {
		return err
	}
	files, err := pki.NewKeySet(req.Authorities, req.Next.Plaintext, time.Now())
	if err != nil {
		return err
	}
	req.Next.ClusterID = strings.ToLower(rand.Text())
	return hostfs.WriteRecord(k.store.Records, newKeysRecord, pendingKeySet{req.Next, files})
}

// AdvanceKeys makes the key set that follows the host's own.
func (k *Keyring) AdvanceKeys(_ context.Context, req agentapi.KeyChange) error {
	k.store.mu.Lock()
	defer k.store.mu.Unlock()
	inv, err := k.store.Inventory()
	if err != nil {
		return err
	}
	if inv.Identity == nil || inv.Identity.Serial+1 != req.Next.Serial {
		return errors.New("this host does not have the key set that the stage follows from")
	}
	files := pki.Files{}
	for path, digest := range inv.Identity.Digests {
		if files[path], err = os.ReadFile(path); err != nil {
			return err
		}
		if state.Digest(files[path]) != digest {
			return fmt.Errorf("%s has changed", path)
		}
	}
	if req.Next.Rotation != nil {
		req.Next.Rotation.Since = time.Now().UTC().Truncate(time.Second)
	}
	next, err := pki.Advance(files, req.Next.Rotation, req.Authorities, time.Now())
	if err != nil {
		return err
	}
	kubeletCert, kubeletKey := hostfs.ReadLine(layout.KubeletCert), hostfs.ReadLine(KeyPath(layout.KubeletCert))
	if next, err = pki.Succeed(files, next, []byte(kubeletCert), []byte(kubeletKey)); err != nil {
		return err
	}
	return hostfs.WriteRecord(k.store.Records, newKeysRecord, pendingKeySet{req.Next, next})
}

// ExportKeys returns files of the newest key set that the host has. It refuses any other path.
func (k *Keyring) ExportKeys(_ context.Context, paths []string) (map[string][]byte, error) {
	k.store.mu.Lock()
	defer k.store.mu.Unlock()
	inv, err := k.store.Inventory()
	if err != nil {
		return nil, err
	}
	made, err := hostfs.ReadIntact[pendingKeySet](k.store.Records, newKeysRecord)
	if err != nil {
		return nil, err
	}
	madeIsNewer := made != nil && (inv.Identity == nil || inv.Identity.Serial < made.Serial)
	files := map[string][]byte{}
	for _, path := range paths {
		switch {
		case madeIsNewer && made.Files[path] != nil:
			files[path] = made.Files[path]
		case inv.Entries[path].Kind == KindKey:
			if files[path], err = os.ReadFile(path); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("%s is not part of this host's key set", path)
		}
	}
	return files, nil
}

// Enrol installs the cluster's keys, and gives the host its identity. The keys come first, so a host that has an
// identity has had its keys.
func (k *Keyring) Enrol(ctx context.Context, req agentapi.EnrolRequest) error {
	var files []ManagedFile
	for _, path := range slices.Sorted(maps.Keys(req.Keys)) {
		if state.Digest(req.Keys[path]) != req.Identity.Digests[path] {
			return fmt.Errorf("the copy of %s is not the one that the cluster has on record", path)
		}
		mode := uint32(0o600)
		if ext := filepath.Ext(path); ext == ".crt" || ext == ".pub" {
			mode = 0o644
		}
		files = append(files, ManagedFile{agentapi.File{Path: path, Mode: mode, Content: req.Keys[path]}, Entry{Kind: KindKey}})
	}
	if err := k.store.Install(nil, nil, files); err != nil {
		return err
	}
	inv, err := k.store.Inventory()
	if err != nil {
		return err
	}
	maps.DeleteFunc(inv.Entries, func(path string, e Entry) bool { return e.Kind != KindKey || req.Identity.Digests[path] != "" })
	if retired := slices.Collect(maps.Keys(inv.Entries)); len(retired) > 0 {
		if err := k.store.RemoveFiles(ctx, retired); err != nil {
			return err
		}
	}
	if err := k.store.SetIdentity(ctx, req.Identity); err != nil {
		return err
	}
	return k.store.RemoveRecord(newKeysRecord)
}
