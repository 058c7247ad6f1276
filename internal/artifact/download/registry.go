package download

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// The registry library logs in. Manifests and layers then come the way that files
// do, since it would neither resume a layer nor wait as long as a server asks.

// Reference parses the reference of an image.
func (c *Client) Reference(text string) (name.Reference, error) {
	ref, err := name.ParseReference(text)
	if err == nil && slices.Contains(c.access.PlainHTTP, ref.Context().RegistryStr()) {
		return name.ParseReference(text, name.Insecure)
	}
	return ref, err
}

// Login returns the login for a repository, which is empty if there is none.
func (c *Client) Login(ctx context.Context, repository name.Repository) (agentapi.Login, error) {
	host := repository.RegistryStr()
	login, given := c.access.Logins[host]
	if !given && host == name.DefaultRegistry {
		login, given = c.access.Logins["docker.io"]
	}
	if given || c.Keychain == nil {
		return login, nil
	}
	var config *authn.AuthConfig
	found, err := authn.Resolve(ctx, c.Keychain, repository)
	if err == nil {
		config, err = authn.Authorization(ctx, found)
	}
	if err != nil {
		// A credential helper that is missing or locked must not stand in the way of a public registry.
		return login, context.Cause(ctx)
	}
	return agentapi.Login{
		Username: config.Username, Password: config.Password,
		IdentityToken: config.IdentityToken, RegistryToken: config.RegistryToken,
	}, nil
}

// Authenticator is Login for the registry library.
func (c *Client) Authenticator(ctx context.Context, repository name.Repository) (authn.Authenticator, error) {
	login, err := c.Login(ctx, repository)
	if login == (agentapi.Login{}) {
		return authn.Anonymous, err
	}
	return authn.FromConfig(authn.AuthConfig{
		Username:      login.Username,
		Password:      login.Password,
		IdentityToken: login.IdentityToken,
		RegistryToken: login.RegistryToken,
	}), nil
}

// Transport reaches registries. It keeps the library from falling back to plain HTTP for any private address.
func (c *Client) Transport() http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		redirected := r.Response != nil && r.Header.Get("Authorization") == "" // to storage, whose content is checked
		if !redirected && !c.mayCarryLogin(r.URL) {
			return nil, fmt.Errorf("to reach %s without TLS, write http:// before it", r.URL.Host)
		}
		return c.transport.RoundTrip(r)
	})
}

func (c *Client) session(ctx context.Context, repository name.Repository) (*http.Client, error) {
	if known, ok := c.sessions.Load(repository.Name()); ok {
		return known.(*http.Client), nil
	}
	auth, err := c.Authenticator(ctx, repository)
	if err != nil {
		return nil, err
	}
	scopes := []string{repository.Scope(transport.PullScope)}
	authenticated, err := transport.NewWithContext(ctx, repository.Registry, auth, failWhenBusy(c.Transport()), scopes)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: authenticated}
	c.sessions.Store(repository.Name(), client)
	return client, nil
}

// endpoint has its scheme corrected by the session.
func endpoint(repository name.Repository, kind, identifier string) string {
	return fmt.Sprintf("https://%s/v2/%s/%s/%s", repository.RegistryStr(), repository.RepositoryStr(), kind, identifier)
}

// Document is a manifest or an index, as the registry has it.
type Document struct {
	MediaType types.MediaType
	Raw       []byte
}

// Descriptor identifies the document.
func (d Document) Descriptor() v1.Descriptor {
	digest := v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(d.Raw))}
	return v1.Descriptor{MediaType: d.MediaType, Size: int64(len(d.Raw)), Digest: digest}
}

var acceptManifests = http.Header{"Accept": {string(
	types.OCIImageIndex + "," + types.DockerManifestList + "," + types.OCIManifestSchema1 + "," + types.DockerManifestSchema2,
)}}

// Manifest returns what a reference stands for, checked against its digest or the one that the registry gives.
func (c *Client) Manifest(ctx context.Context, ref name.Reference, w Watcher) (Document, error) {
	return c.document(ctx, ref.Context(), "manifests", ref.Identifier(), w)
}

func (c *Client) document(ctx context.Context, repository name.Repository, kind, identifier string, w Watcher) (d Document, err error) {
	var header http.Header
	if err := c.persist(ctx, w, func() error {
		client, err := c.session(ctx, repository)
		if err == nil {
			d.Raw, header, err = read(ctx, client, endpoint(repository, kind, identifier), acceptManifests, 8<<20)
		}
		return err
	}); err != nil {
		return d, err
	}
	want := identifier
	if !strings.Contains(want, ":") {
		want = header.Get("Docker-Content-Digest")
	}
	if got := d.Descriptor().Digest.String(); want != "" && got != want {
		return d, fmt.Errorf("the registry sent %s in place of %s", got, want)
	}
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	own := struct {
		MediaType types.MediaType `json:"mediaType"`
	}{types.MediaType(mediaType)}
	if err := json.Unmarshal(d.Raw, &own); err != nil {
		return d, fmt.Errorf("the registry's answer is not JSON: %w", err)
	}
	d.MediaType = own.MediaType
	return d, nil
}

// Layer is File for a blob of a registry.
func (c *Client) Layer(ctx context.Context, repository name.Repository, digest v1.Hash, dir string, w Watcher) (*os.File, error) {
	connect := func() (*http.Client, error) { return c.session(ctx, repository) }
	file, err := c.save(ctx, connect, endpoint(repository, "blobs", digest.String()), digest.Hex, dir, w)
	if err != nil {
		return nil, fmt.Errorf("download layer %.12s of %s: %w", digest.Hex, repository, err)
	}
	return file, nil
}
