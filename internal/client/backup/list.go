package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	ageSuffix     = ".age"
	receiptSuffix = ".json"
	timeInName    = "20060102T150405.000Z"
	maxReceipt    = 64 << 10
	maxReads      = 8
)

// Receipt lies beside an archive, in clear. It is written last, so it says that
// the archive was verified and is complete.
type Receipt struct {
	Format     int       `json:"format,omitempty"`
	Cluster    string    `json:"cluster,omitempty"`
	ClusterID  string    `json:"clusterID,omitempty"`
	Taken      time.Time `json:"taken"`
	Kubernetes string    `json:"kubernetes,omitempty"`
	Revision   int64     `json:"revision,omitempty"`
	Secrets    int       `json:"secrets"`
	// Size, Digest and ETag are of the encrypted file.
	Size   int64  `json:"size"`
	Digest string `json:"sha256,omitempty"`
	ETag   string `json:"etag,omitempty"`
}

// namePrefix starts the names that a cluster's backups are given.
func (r Receipt) namePrefix() string { return fmt.Sprintf("%s-%.8s-", r.Cluster, r.ClusterID) }

func (r Receipt) name() string {
	return r.namePrefix() + r.Taken.UTC().Format(timeInName) + ".tar" + ageSuffix
}

var givenName = regexp.MustCompile(`^(.+)-[^-]{1,8}-([0-9T.]+Z)\.tar\.age$`)

// parseName reads a name that Save has given.
func parseName(name string) (cluster string, taken time.Time, ok bool) {
	parts := givenName.FindStringSubmatch(name)
	if parts == nil {
		return "", time.Time{}, false
	}
	taken, err := time.Parse(timeInName, parts[2])
	return parts[1], taken, err == nil
}

// State is what can be said of an archive without a key.
type State string

// The states.
const (
	// Good is an archive that has a receipt, and the size that it states. From ListChecked, it has its digest too.
	Good State = "verified"
	// Unverified is one without a receipt that can be read, or that cannot be read itself.
	Unverified State = "unverified"
	Damaged    State = "damaged"
	// Removed is one that Retain took away, without reading it.
	Removed State = "removed"
)

// Entry is an archive in a store. Of one without a receipt, Receipt has only the
// file's size and time.
type Entry struct {
	Location string `json:"location"`
	Name     string `json:"name"`
	State    State  `json:"state"`
	// Problem says why it is not verified.
	Problem string `json:"problem,omitempty"`
	Receipt
	// tag is the store's, now.
	tag string
	// badReceipt says that it has a receipt, and so was complete, but that the receipt cannot be read.
	badReceipt bool
}

// List returns the archives at a place, oldest first. It reads only receipts.
func List(ctx context.Context, p Place) ([]Entry, error) {
	objects, err := p.store.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", p, err)
	}
	present := map[string]bool{}
	for _, o := range objects {
		present[o.name] = true
	}
	objects = slices.DeleteFunc(objects, func(o object) bool {
		if p.Single() {
			return o.name != p.name
		}
		return !strings.HasSuffix(o.name, ageSuffix) && !present[o.name+receiptSuffix]
	})
	entries := make([]Entry, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxReads)
	for i, o := range objects {
		group.Go(func() (err error) {
			entries[i], err = describe(ctx, p.store, o)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return e.State == Unverified && !strings.HasSuffix(e.Name, ageSuffix) && !p.Single()
	})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(a.Taken.Compare(b.Taken), cmp.Compare(a.Name, b.Name)) })
	return entries, nil
}

func describe(ctx context.Context, s store, o object) (Entry, error) {
	assumed := Receipt{Taken: o.modified.UTC(), Size: o.size}
	e := Entry{Location: s.locate(o.name), Name: o.name, State: Unverified, Receipt: assumed, tag: o.tag}
	var data []byte
	file, err := s.open(ctx, o.name+receiptSuffix)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxReceipt))
	}
	if errors.Is(err, fs.ErrNotExist) {
		e.Problem = "it has no receipt"
		return e, nil
	} else if err != nil {
		return e, fmt.Errorf("read %s: %w", e.Location+receiptSuffix, err)
	}
	var r Receipt
	switch err := decodeVersioned(data, "its receipt", &r); {
	case err != nil:
		e.Problem, e.badReceipt = err.Error(), true
	case r.ClusterID == "" || r.Digest == "":
		e.Problem, e.badReceipt = "its receipt is not one of Slipway's", true
	case r.Size != o.size:
		e.Receipt, e.State, e.Problem = r, Damaged, fmt.Sprintf("%v: it has %d bytes, and was written with %d", errDamaged, o.size, r.Size)
	default:
		e.Receipt, e.State = r, Good
	}
	return e, nil
}

// ListChecked is List for people: an archive is Good only if its bytes are those that its receipt names.
// One that cannot be read is Unverified, and does not keep the others from being listed.
func ListChecked(ctx context.Context, p Place) ([]Entry, error) {
	entries, err := List(ctx, p)
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(maxReads)
	for i, e := range entries {
		if e.State != Good {
			continue
		}
		group.Go(func() error {
			checked, err := recheck(ctx, p.store, e)
			if err != nil {
				checked.State, checked.Problem = Unverified, err.Error()
			}
			entries[i] = checked
			return ctx.Err()
		})
	}
	return entries, group.Wait()
}

// recheck reads an archive whole, unless the store vouches that it is unchanged.
func recheck(ctx context.Context, s store, e Entry) (Entry, error) {
	if e.tag != "" && e.tag == e.ETag {
		return e, nil
	}
	hash := sha256.New()
	file, err := s.open(ctx, e.Name)
	if err == nil {
		defer file.Close()
		_, err = transfer(ctx, hash, file)
	}
	if err != nil {
		return e, fmt.Errorf("read %s: %w", e.Location, err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != e.Digest {
		e.State, e.Problem = Damaged, "it was altered: it does not match the digest in its receipt"
	}
	return e, nil
}
