package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// parcel is an artifact on its way to a host.
type parcel struct {
	agentapi.BinaryRequest
	// open returns the bytes that travel.
	open func() (io.ReadCloser, release.Blob, error)
}

func isUpload(act action.Action) bool {
	switch act.(type) {
	case action.PutBinary, action.PutImage, action.PutUpkeep:
		return true
	}
	return false
}

// deliver gets an image to the host, or a binary to its path there.
func (t *task) deliver(ctx context.Context, a release.Artifact, path string) error {
	t.total -= a.Blob.Size // An upload adds what the workstation really sends.
	return inSlot(ctx, t.session.uploads, func() error {
		from, err := t.world.Blobs.Origin(ctx, a)
		switch {
		case err != nil:
			return err
		case from != nil:
			return t.pull(ctx, agentapi.FetchRequest{Artifact: a, Path: path, From: *from})
		}
		has := func(layers []string) ([]string, error) {
			return ask(ctx, t.session, t.step.Host, agentapi.HasLayers, layers)
		}
		open := func() (io.ReadCloser, release.Blob, error) { return t.world.Blobs.Blob(ctx, a, has) }
		return t.send(ctx, parcel{agentapi.BinaryRequest{Path: path, Artifact: a}, open})
	})
}

func (t *task) pull(ctx context.Context, req agentapi.FetchRequest) error {
	if req.Artifact.Kind == release.Image {
		return tell(ctx, t, agentapi.FetchImage, req)
	}
	return tell(ctx, t, agentapi.FetchBinary, req)
}

func (t *task) putUpkeep(ctx context.Context, a action.PutUpkeep) error {
	artifact, _, err := t.world.Blobs.Upkeep(a.Arch)
	if err != nil {
		return err
	}
	open := func() (io.ReadCloser, release.Blob, error) {
		_, blob, err := t.world.Blobs.Upkeep(a.Arch)
		return io.NopCloser(blob), artifact.Blob, err
	}
	return inSlot(ctx, t.session.uploads, func() error {
		return t.send(ctx, parcel{agentapi.BinaryRequest{Path: a.Path, Artifact: artifact}, open})
	})
}

// send has the hosts pass a parcel on, and leaves it in t.packed. Where that fails, the workstation uploads it.
func (t *task) send(ctx context.Context, p parcel) error {
	if len(t.session.hosts) > 1 && t.world.spread.Includes(t.step.Host) {
		if err := t.fetchAhead(ctx, p); err != nil || t.packed != nil {
			return err
		}
	}
	if err := t.unpack(ctx); err != nil {
		return err
	}
	body, blob, err := p.open()
	if err != nil {
		return err
	}
	defer body.Close()
	if p.Artifact.Blob = blob; p.Artifact.Kind == release.Image {
		_, err = askWith(ctx, t.session, t.step.Host, agentapi.PutImage, p.Artifact, t.upload(body, blob))
	} else {
		_, err = askWith(ctx, t.session, t.step.Host, agentapi.PutBinary, p.BinaryRequest, t.upload(body, blob))
	}
	return err
}

// fetchAhead has the host get a parcel while it unpacks the one before, so that neither the link nor the host waits.
func (t *task) fetchAhead(ctx context.Context, p parcel) error {
	// An image's blob depends on the layers that the host has. Asking before the unpacking begins gives like hosts the same blob.
	body, blob, err := p.open()
	if err != nil {
		return err
	}
	defer body.Close()
	p.Artifact.Blob = blob
	var unpacking errgroup.Group
	unpacking.Go(func() error { return t.unpack(ctx) })
	kept, err := t.keep(ctx, p.BinaryRequest, body)
	err = cmp.Or(unpacking.Wait(), err)
	t.packed = kept
	return err
}

// unpack has the host install the parcel that it has got last, unless it has done so.
func (t *task) unpack(ctx context.Context) error {
	kept := t.packed
	if t.packed = nil; kept == nil {
		return nil
	}
	return tell(ctx, t, agentapi.PutKept, *kept)
}

// keep has the host keep a blob for itself and for others. It returns nil if the host cannot.
func (t *task) keep(ctx context.Context, put agentapi.BinaryRequest, body io.Reader) (*agentapi.KeptRequest, error) {
	blob := put.Artifact.Blob
	turn := t.world.spread.Await(ctx, t.step.Host, blob.Digest)
	if turn == nil {
		return nil, context.Cause(ctx)
	}
	var extras agentapi.Extras
	if turn.From == nil {
		extras = t.upload(body, blob)
	}
	req := agentapi.KeepRequest{
		Blob: blob, At: netip.AddrPortFrom(t.step.Host, layout.SharePort), From: turn.From, EvictsBelow: t.evictsBelow(),
	}
	switch kept, err := askWith(ctx, t.session, t.step.Host, agentapi.KeepBlob, req, extras); {
	case err != nil:
		if t.world.spread.Fail(turn); turn.From != nil && ctx.Err() == nil {
			t.world.notify(t.step.Node, fmt.Sprintf("it gets its artifacts from this machine, since it cannot from %s: %v", turn.From.At, err))
		}
	case kept.Obstacle != "":
		t.world.spread.Decline(turn)
		t.world.notify(t.step.Node, "it gets its artifacts from this machine: "+kept.Obstacle)
	default:
		t.world.spread.Succeed(turn, kept.Offer)
		return &agentapi.KeptRequest{BinaryRequest: put, Ticket: kept.Offer.Ticket}, nil
	}
	return nil, context.Cause(ctx)
}

// evictsBelow is the space that a kept blob must leave free. It may lie on either of the disks that the kubelet watches.
func (t *task) evictsBelow() state.Reserve {
	if t.reserve == nil {
		node := t.session.hosts[t.step.Host].node
		reserve := kubeletconf.EvictsBelow(node, kubeletconf.NodeFS).And(kubeletconf.EvictsBelow(node, kubeletconf.ImageFS))
		t.reserve = &reserve
	}
	return *t.reserve
}

// upload makes a blob a call's body, and adds it to the step's progress.
func (t *task) upload(body io.Reader, blob release.Blob) agentapi.Extras {
	t.total += blob.Size
	return agentapi.Extras{Body: counted{body, t, t.total}, BodySize: blob.Size}
}

// counted reports the bytes that an upload has read.
type counted struct {
	io.Reader
	task  *task
	total int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.task.emit(event.Event{Kind: event.Progress, Bytes: atomic.AddInt64(&c.task.sent, int64(n)), Total: c.total})
	return n, err
}
