package monitor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// rereadTimeout keeps a source of hosts that hangs from holding up serve's other work for long.
const rereadTimeout = time.Minute

// fileSource finds a cluster's applied spec through its cluster file. The file gives the logins, and permits what it uses itself.
type fileSource struct {
	followedFile
	permits *permit.Set
	// file is the last whose host names could be located.
	file *clusterfile.Cluster
	// clusterID is empty until a host has answered, and membership is the newest that was seen.
	clusterID  string
	membership state.Membership
}

// newFileSource reads the file, and contacts no host.
func newFileSource(ctx context.Context, path string, permits *permit.Set) (*fileSource, error) {
	if path == command.Stdin {
		return nil, command.BadUsagef("serve reads its file again and again, so -f cannot be standard input")
	}
	file, err := command.LoadFile(ctx, path, command.ToCompare)
	return &fileSource{followedFile: followedFile{path, file}, permits: permits, file: file}, err
}

func (f *fileSource) connect(ctx context.Context) (*serve.Link, error) { return openLink(ctx, f.read) }

func (f *fileSource) rereadInTime(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, rereadTimeout)
	defer cancel()
	return f.reread(ctx)
}

func (f *fileSource) locate(ctx context.Context, dialer engine.Dialer) error {
	located, err := command.Locator{Dialer: dialer}.Locate(ctx, f.path, f.written)
	if err == nil {
		f.file = located
	}
	return err
}

func (f *fileSource) read(ctx context.Context, dialer engine.Dialer) (*serve.Link, error) {
	// Once the cluster was found, the last logins do, so that a source or a name which fails stops no repair.
	wasFound := f.clusterID != ""
	if wasFound {
		_ = f.rereadInTime(ctx)
	}
	if err := f.locate(ctx, dialer); err != nil && !wasFound {
		return nil, err
	}
	chosen, err := command.Choose(ctx, dialer, f.file)
	if err != nil {
		return nil, err
	}
	seeds := append(command.ControlPlane(chosen), lists.Map(f.membership.Voters, f.login)...)
	session := engine.Connect(ctx, dialer, &clusterfile.Cluster{}, seeds)
	defer session.Close()
	observed, name := session.ObserveHosts(ctx), f.file.Name
	source := observed.AppliedOn(name)
	if !source.IsValid() {
		err := fmt.Errorf("no control-plane host of cluster %s can be read", name)
		for _, n := range command.ControlPlane(chosen) {
			if cause := observed.Hosts[n.IP()].Cause(); cause != nil {
				err = fmt.Errorf("%w\n  %s: %w", err, n.IP(), cause)
			}
		}
		return nil, err
	}
	id := observed.Hosts[source].Get().Identity.ClusterID
	if f.clusterID != "" && f.clusterID != id {
		return nil, fmt.Errorf("%s now belongs to another cluster; start slipway serve again to keep that one", source)
	}
	f.clusterID = id
	if _, membership := observed.Records(name); membership != nil {
		f.membership = *membership
	}
	applied, err := session.ReadRecord(ctx, source)
	if err != nil {
		return nil, err
	}
	link, err := f.linkTo(ctx, *applied)
	if err == nil {
		link.Pools = f.pools(ctx, dialer)
	}
	return link, err
}

// linkTo makes an applied spec usable on this machine.
func (f *fileSource) linkTo(ctx context.Context, applied state.Applied) (*serve.Link, error) {
	own, err := f.file.Permits(command.Sources(command.ToCompare))
	if err != nil {
		return nil, err
	}
	return newLink(ctx, applied, f.file.Dir(), own.With(f.permits), f.login)
}

// login returns the file's node at a member's address. One that the file lacks is reached as the hosts have on record.
func (f *fileSource) login(m state.Member) clusterfile.Node {
	if i := slices.IndexFunc(f.file.Nodes, func(n clusterfile.Node) bool { return n.IP() == m.Address }); i >= 0 {
		return f.file.Nodes[i]
	}
	recorded := lists.Find(f.membership.Nodes, func(n state.MembershipNode) bool { return n.Address == m.Address })
	recorded.Member = m
	return f.file.Unlisted(recorded, clusterfile.ControlPlane)
}

// pools returns what serve replaces nodes with, or nil if the file has no pools.
func (f *fileSource) pools(ctx context.Context, dialer engine.Dialer) *serve.Pools {
	if len(f.file.Pools()) == 0 {
		return nil
	}
	read := func(ctx context.Context) (*clusterfile.Cluster, error) {
		err := f.rereadInTime(ctx)
		if err == nil {
			err = f.locate(ctx, dialer)
		}
		return f.file, err
	}
	return &serve.Pools{Read: read, Dialer: dialer, Open: func(c *clusterfile.Cluster) (serve.Artifacts, error) {
		return command.OpenArtifacts(command.Root(ctx), c, resolve.Open)
	}}
}
