package resolve

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// upstream gets artifacts from their makers' sites, or mirrors of those.
type upstream struct {
	sites  release.Sites
	access agentapi.Access
	client *download.Client
	events event.Sink
	steps  atomic.Int32

	// The cache is opened when it is first needed.
	opening sync.Once
	cache   *cache.Cache
	openErr error
	// busy has a *sync.Mutex for each source, and failed the error of each file that could not be had.
	busy, failed sync.Map
	// intact has the cache.Entry of each artifact whose blob has been checked.
	intact sync.Map
}

func newUpstream(c *clusterfile.Cluster, events event.Sink) *upstream {
	images, _, _ := clusterfile.SplitRepository(c.Artifacts.ImageRepository)
	sites := release.Sites{Kubernetes: c.Artifacts.Mirrors.Kubernetes, GitHub: c.Artifacts.Mirrors.GitHub, Images: images}
	access := accessOf(c)
	return &upstream{sites: sites, access: access, client: newClient(access), events: events}
}

func (u *upstream) open() error {
	u.opening.Do(func() { u.cache, u.openErr = cache.Open() })
	return u.openErr
}

func (u *upstream) close() {
	if u.client.Close(); u.cache != nil {
		u.cache.Close()
	}
}

// exclude keeps others from working on a source until its result is called.
func (u *upstream) exclude(source string) func() {
	mu, _ := u.busy.LoadOrStore(source, new(sync.Mutex))
	mu.(*sync.Mutex).Lock()
	return mu.(*sync.Mutex).Unlock
}

// report does work between the events that frame a download.
func (u *upstream) report(what string, work func(download.Watcher) error) error {
	step, began := int(u.steps.Add(1)), time.Now()
	emit := func(e event.Event) {
		e.Time, e.Step, e.Node, e.Component, e.Received = time.Now(), step, "workstation", "download", true
		u.events(e)
	}
	emit(event.Event{Kind: event.Started, Message: what})
	err := work(download.Watcher{
		Progress: func(have, total int64) { emit(event.Event{Kind: event.Progress, Bytes: have, Total: max(have, total)}) },
		Waiting:  func(message string) { emit(event.Event{Kind: event.Waiting, Message: what + ": " + message}) },
	})
	end := event.Event{Kind: event.Done, Message: what, Seconds: time.Since(began).Seconds()}
	if err != nil {
		end.Kind = event.Failed
	}
	emit(end)
	return err
}

// mismatch says that a source has other content than is wanted.
type mismatch struct {
	want        release.Artifact
	source, got string
}

func (m mismatch) Error() string {
	return fmt.Sprintf("%s has the digest %.12s at %s, and the cluster has %.12s\n  "+
		"List the bundle that it came from, or name a mirror that has it",
		m.want.Item(), m.got, m.source, m.want.Digest)
}

// fits says whether an entry is of the wanted item and, if that has a digest, has it.
func fits(e cache.Entry, want release.Artifact) bool {
	return e.Artifact.Item() == want.Item() && (want.Digest == "" || want.Digest == e.Artifact.Digest)
}

func (u *upstream) findIntact(ctx context.Context, want release.Artifact) (cache.Entry, bool) {
	return u.cache.Find(func(e cache.Entry) bool { return fits(e, want) && u.cache.Intact(ctx, e.Stored) })
}

// describe finds out an artifact's digests and where it is, or confirms them. That
// takes the download of a binary, and of an image only the manifest.
func (u *upstream) describe(ctx context.Context, want release.Artifact) (cache.Entry, error) {
	if err := u.open(); err != nil {
		return cache.Entry{}, err
	}
	if want.Kind == release.Binary {
		return u.file(ctx, want, false)
	}
	return u.describeImage(ctx, want)
}

// fetch returns an entry whose blob is in the cache, and intact.
func (u *upstream) fetch(ctx context.Context, want release.Artifact) (cache.Entry, error) {
	want.Blob = release.Blob{}
	defer u.exclude("fetch " + want.Item())()
	if known, ok := u.intact.Load(want); ok {
		return known.(cache.Entry), nil
	}
	if err := u.open(); err != nil {
		return cache.Entry{}, err
	}
	entry, found := u.findIntact(ctx, want)
	var err error
	switch {
	case found:
	case want.Kind == release.Binary:
		entry, err = u.file(ctx, want, true)
	default:
		entry, err = u.fetchImage(ctx, want)
	}
	if err == nil {
		u.intact.Store(want, entry)
	}
	return entry, err
}

// origin returns nil for an image that no registry has. A host gets only the login that it needs.
func (u *upstream) origin(ctx context.Context, a release.Artifact) (*agentapi.Origin, error) {
	entry, err := u.describe(ctx, a)
	if err != nil {
		return nil, err
	}
	file := u.sites.File(a.Name, a.Version, a.Arch)
	from := &agentapi.Origin{Source: entry.Source, Checksum: entry.Checksum, Access: u.access}
	from.Access.Logins = map[string]agentapi.Login{}
	if entry.Source != file.URL {
		ref, err := u.client.Reference(entry.Source)
		if err == nil {
			from.Access.Logins[ref.Context().RegistryStr()], err = u.client.Login(ctx, ref.Context())
		}
		return from, err
	}
	site, err := url.Parse(file.URL)
	if err != nil || a.Kind == release.Image {
		return nil, err
	}
	if login, given := u.access.Logins[site.Host]; given {
		from.Access.Logins[site.Host] = login
	}
	from.Archive = file.Members != nil
	return from, nil
}

func isMismatch(err error) bool { return errors.As(err, new(mismatch)) }

// accessOf also takes the logins and CAs that the file gives containerd, which a bundle's images need.
func accessOf(c *clusterfile.Cluster, more ...string) agentapi.Access {
	a := c.Artifacts
	access := agentapi.Access{Proxy: c.HTTPProxy.Address().Reveal(), NoProxy: c.NoProxy(), Logins: map[string]agentapi.Login{}}
	authorities := []string{a.CACert, c.Trust.CABundle}
	for _, n := range c.Nodes {
		for _, r := range n.Runtime.Registries {
			if !slices.Contains(authorities, r.CACert) {
				authorities = append(authorities, r.CACert)
			}
			if r.Password != nil {
				access.Logins[r.Name] = agentapi.Login{Username: r.Username, Password: r.Password.Reveal()}
			}
		}
	}
	access.CAs = strings.Join(authorities, "")
	for _, login := range a.Credentials {
		access.Logins[login.Name] = agentapi.Login{Username: login.Username, Password: login.Password.Reveal()}
	}
	sites := append([]string{a.ImageRepository, a.Mirrors.Kubernetes, a.Mirrors.GitHub}, more...)
	for _, addon := range c.Addons {
		sites = append(sites, addon.Chart.Repository)
	}
	for _, site := range sites {
		if rest, plain := strings.CutPrefix(site, "http://"); plain {
			host, _, _ := strings.Cut(rest, "/")
			access.PlainHTTP = append(access.PlainHTTP, host)
		}
	}
	return access
}

func newClient(access agentapi.Access) *download.Client {
	client := download.New(access)
	client.Keychain = authn.DefaultKeychain
	return client
}
