package artifacts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// Prune removes binaries, snapshots and images. It need not check what still runs: a process keeps its deleted
// binary, and a container its layers.
func (i *Installer) Prune(ctx context.Context, req agentapi.PruneRequest) error {
	for _, path := range req.Binaries {
		if filepath.Dir(filepath.Dir(path)) != layout.Store {
			return fmt.Errorf("%s is not in the store", path)
		}
		if err := hostfs.RemoveDurably(path); err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(path)) // it stays while it holds another file
	}
	for _, name := range req.Snapshots {
		// It loses its name first, so that a removal which is cut short leaves nothing that the next snapshot does not clear.
		err := errors.Join(os.RemoveAll(layout.PartialSnapshot), os.Rename(filepath.Join(layout.Snapshots, filepath.Base(name)), layout.PartialSnapshot))
		if err := cmp.Or(os.RemoveAll(layout.PartialSnapshot), err); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if len(req.Images) == 0 {
		return nil
	}
	ids, err := i.Runtime.Images(ctx)
	if err != nil {
		return err
	}
	ours, err := i.Store.Inventory()
	if err != nil {
		return err
	}
	// The CRI gives each image its ID as a further name, which must go too or the image stays. The CRI's own
	// removal is not used, since it takes all names, also those of a wanted image with the same bytes.
	unwanted := map[string]bool{}
	for _, ref := range req.Images {
		unwanted[ids[ref]] = ids[ref] != ""
	}
	for ref, id := range ids {
		// A pull leaves a name with a digest, which by itself is no sign that the image is wanted.
		leftByPull := strings.Contains(ref, "@") && !slices.Contains(ours.Images, ref)
		unwanted[id] = unwanted[id] && (leftByPull || slices.Contains(req.Images, ref))
	}
	var names []string
	for id, goes := range unwanted {
		if goes {
			names = append(names, "sha256:"+id)
		}
	}
	remove := slices.Concat([]string{"images", "remove"}, names, req.Images)
	if _, err := i.Runtime.Ctr(ctx, nil, layout.ImageNamespace, remove...); err != nil {
		return err
	}
	return i.Store.Update(func(inv *inventory.Inventory) error {
		inv.Images = slices.DeleteFunc(inv.Images, func(ref string) bool { return slices.Contains(req.Images, ref) })
		return nil
	}, nil)
}
