package clusterfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/charset"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Environment variables that override the file, so that people and CI can share it.
const (
	EnvSSHUser     = "SLIPWAY_SSH_USER"
	EnvSSHIdentity = "SLIPWAY_SSH_IDENTITY"
)

// Sources is how Resolve reaches the workstation.
type Sources struct {
	LookupEnv func(name string) (string, bool)
	ReadFile  func(path string) ([]byte, error)
	// Home is what ~ stands for. It is empty when the user has no home folder.
	Home string
	// Unneeded are the uses whose secrets may be missing. Those that can be read still are, so that they are masked.
	Unneeded Use
	// Permits limit what an applied spec may ask for. They are nil for a cluster file.
	Permits *permit.Set
}

// Use is a set of the purposes that a cluster file's secrets serve. A command needs only the secrets of its own.
type Use uint8

// The uses.
const (
	// ForLogin are the passwords and passphrases of SSH.
	ForLogin Use = 1 << iota
	// ForVault is the login to Vault, which signs Slipway's own credentials for etcd and the API.
	ForVault
	// ForHosts are those that hosts are given. It takes them to render a host, and to mask what comes from one.
	ForHosts
	// ForDownloads are the logins to mirrors, registries and the proxy.
	ForDownloads
	// ForCAs are the keys of the user's own CAs.
	ForCAs
	// ForAddons are the secret values of charts.
	ForAddons

	// ForAll is every use.
	ForAll = ForLogin | ForVault | ForHosts | ForDownloads | ForCAs | ForAddons
)

// needs says whether a secret with these uses must be read.
func (s Sources) needs(uses Use) bool { return uses&^s.Unneeded != 0 }

// reference is what a problem of Resolve belongs to: an environment variable, a local path as the file
// has it, or the path of a field. Only one of the three is set.
type reference struct{ env, path, field string }

// Resolve ties the cluster to a workstation. It makes local paths absolute
// against dir, the absolute path of the file's folder; reads secrets, source
// files and certificates; and applies SLIPWAY_SSH_USER and SLIPWAY_SSH_IDENTITY.
// Bundles, keys and known hosts are not opened. The error is Problems and shows no value.
func (c *Cluster) Resolve(dir string, src Sources) error {
	r := resolver{Sources: src, dir: dir, files: map[string]string{}, failed: map[reference]error{}}
	r.user, _ = src.LookupEnv(EnvSSHUser)
	r.identity, _ = src.LookupEnv(EnvSSHIdentity)
	var problems Problems
	if r.user != "" && !validate.IsSSHUser(r.user) {
		problems = append(problems, yamltree.Problem{Path: EnvSSHUser, Message: "is not a user name"})
	}
	// Like any path typed in a shell, this one is relative to the working folder.
	identity, err := r.expandHome(r.identity)
	if err != nil {
		problems = append(problems, yamltree.Problem{Path: EnvSSHIdentity, Message: err.Error()})
	}
	r.identity = identity

	for i := range c.Bundles {
		r.makeAbsolute(&c.Bundles[i])
	}
	r.artifacts(c)
	c.editSettings(r.settings)
	c.eachPart(r.part)
	r.manifests(c)
	r.addons(c.Addons)
	r.certificates(&c.Trust.CABundle, reference{field: "trust.caBundle"})
	r.pki(&c.PKI)
	r.security(c)
	r.checkActionPermits(c)
	c.dir, c.permits = dir, src.Permits

	for ref, err := range r.failed {
		origins := c.origins[ref]
		if len(origins) == 0 {
			origins = []yamltree.Problem{{Path: ref.field}}
		}
		for _, p := range origins {
			for p.Message = range strings.SplitSeq(err.Error(), "\n") {
				problems = append(problems, p)
			}
		}
	}
	c.resolved = len(problems) == 0 && !r.lacksSource
	return problems.Err()
}

// Dir is the folder of the cluster file. It is empty before Resolve.
func (c *Cluster) Dir() string { return c.dir }

type resolver struct {
	Sources
	dir            string
	user, identity string
	// files holds what was read, by absolute path.
	files  map[string]string
	failed map[reference]error
	// lacksSource says that a source file which is not needed could not be read.
	lacksSource bool
	// forVault is set while Vault's login is read, which needs permits of its own.
	forVault bool
}

func (r *resolver) settings(s *Settings) {
	r.ssh(&s.SSH)
	for i := range s.SSH.Jump {
		r.ssh(&s.SSH.Jump[i])
	}
	for _, registry := range pointers(s.Runtime.Registries) {
		registry.Password = r.secret(registry.Password, ForHosts|ForDownloads, r.readPassword)
		r.certificates(&registry.CACert, reference{path: registry.CACert})
	}
	for _, patch := range pointers(s.Runtime.Patches) {
		patch.Secret = r.secret(patch.Secret, ForHosts, func(ref reference) (string, error) { return r.readPatch(ref, s.Runtime.Patches) })
	}
}

func (r *resolver) part(part hostPart) {
	for name, v := range part.env {
		v.Secret = r.secret(v.Secret, ForHosts, r.readLine)
		part.env[name] = v
	}
	for _, f := range part.files {
		if f.Source != "" {
			ref := reference{path: f.Source}
			text, err := r.read(ref)
			if err != nil && !r.needs(ForHosts) {
				r.lacksSource = true
				continue
			}
			r.report(ref, err)
			// A private key is a secret, however it is named.
			if certs.HoldsPrivateKey(text) {
				f.Source, f.Content, f.Mode = "", Value{Secret: &Secret{File: f.Source}}, f.Mode&^0o077
			} else {
				f.Content.Text = text
				r.makeAbsolute(&f.Source)
			}
		}
		f.Content.Secret = r.secret(f.Content.Secret, ForHosts, r.read)
	}
}

func (r *resolver) ssh(s *SSH) {
	if r.user != "" && !s.ownUser {
		s.User = r.user
		// The file's passwords belong to the file's user. Someone who logs in as another may lack them.
		s.Password, s.SudoPassword = r.ifReadable(s.Password), r.ifReadable(s.SudoPassword)
	}
	s.Password, s.SudoPassword = r.secret(s.Password, ForLogin, r.readPassword), r.secret(s.SudoPassword, ForLogin, r.readPassword)
	r.makeAbsolute(&s.KnownHostsFile)
	if r.identity == "" || s.ownIdentity {
		r.makeAbsolute(&s.IdentityFile)
	} else {
		s.IdentityFile = r.identity
		// The file's passphrase belongs to the file's key. Someone who uses another key may lack it.
		s.Passphrase = r.ifReadable(s.Passphrase)
	}
	s.Passphrase = r.secret(s.Passphrase, ForLogin, r.readLine)
}

// ifReadable returns s, or nil if its value cannot be read.
func (r *resolver) ifReadable(s *Secret) *Secret {
	if s != nil {
		if _, err := r.readLine(s.reference()); err != nil {
			return nil
		}
	}
	return s
}

// readPassword reads a password. It must be exactly one line, because sudo takes each line for one
// attempt.
func (r *resolver) readPassword(ref reference) (string, error) {
	text, err := r.readLine(ref)
	if err == nil && (text == "" || strings.ContainsAny(text, "\r\n")) {
		return "", errors.New("a password must be one line that is not empty")
	}
	return text, err
}

func (s *Secret) reference() reference { return reference{env: s.Env, path: s.AsWritten().File} }

// secret returns a copy of s that has its value, or the reason why it is missing.
func (r *resolver) secret(s *Secret, uses Use, read func(reference) (string, error)) *Secret {
	if s == nil {
		return nil
	}
	ref := s.reference()
	value, err := read(ref)
	if err != nil && !r.needs(uses) {
		return &Secret{Env: ref.env, File: ref.path, missing: err}
	}
	r.report(ref, err)
	resolved := &Secret{Env: ref.env, File: ref.path, written: ref.path, value: value}
	r.makeAbsolute(&resolved.File)
	return resolved
}

// readLine reads a one-line secret. It drops the byte-order mark, and the final newline of a file.
func (r *resolver) readLine(ref reference) (string, error) {
	text, err := r.readText(ref)
	if strings.Contains(text, "\x00") {
		return "", errors.New("the secret holds a NUL byte, which only the content of a file may")
	}
	if line, ok := strings.CutSuffix(text, "\n"); ok && ref.env == "" {
		text = strings.TrimSuffix(line, "\r")
	}
	return text, err
}

// readText reads a reference as UTF-8 text. Use read for what must reach a host byte for byte.
func (r *resolver) readText(ref reference) (string, error) {
	data, err := r.read(ref)
	return string(charset.Decode([]byte(data))), err
}

func (r *resolver) read(ref reference) (string, error) {
	if err := r.checkReadPermit(ref); err != nil {
		return "", err
	}
	if ref.env != "" {
		text, ok := r.LookupEnv(ref.env)
		switch {
		case !ok:
			return "", fmt.Errorf("the environment variable %s is not set", ref.env)
		case text == "":
			return "", fmt.Errorf("the environment variable %s is empty", ref.env)
		}
		return text, nil
	}
	path, err := r.Absolute(r.dir, ref.path)
	if err != nil {
		return "", err
	}
	text, ok := r.files[path]
	if !ok {
		data, err := r.ReadFile(path)
		if err != nil {
			return "", err
		}
		text = string(data)
		r.files[path] = text
	}
	return text, nil
}

// report records err, if there is one, as the problem of a reference.
func (r *resolver) report(ref reference, err error) {
	if err != nil {
		r.failed[ref] = err
	}
}

// makeAbsolute makes a path absolute, if one is given.
func (r *resolver) makeAbsolute(path *string) {
	if *path == "" {
		return
	}
	absolute, err := r.Absolute(r.dir, *path)
	r.report(reference{path: *path}, err)
	if err == nil {
		*path = absolute
	}
}

// Absolute returns where a path of the cluster file in dir leads.
func (s Sources) Absolute(dir, path string) (string, error) {
	path, err := s.expandHome(path)
	if filepath.IsAbs(path) {
		return filepath.Clean(path), err
	}
	return filepath.Join(dir, path), err
}

func (s Sources) expandHome(path string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~")
	switch {
	case !ok:
		return path, nil
	case rest != "" && rest[0] != '/':
		return "", fmt.Errorf("cannot expand %s: only ~/ is understood, so give the full path", path)
	case s.Home == "":
		return "", fmt.Errorf("cannot expand %s: the home folder is not known", path)
	}
	return filepath.Join(s.Home, rest), nil
}

// readLocalFile fills in a document that is given as a local file, and leaves any other alone. It reads the file as
// strictly as the cluster file, and then calls check unless that is nil. Problems are reported at the field that
// names the file, each with its position there.
func readLocalFile[T interface{ LocalPath() string }](r *resolver, field string, into *T, check func(*T, *yamltree.Element)) {
	if into == nil || (*into).LocalPath() == "" {
		return
	}
	at, path := reference{field: field}, (*into).LocalPath()
	text, err := r.read(reference{path: path})
	if err != nil {
		r.report(at, err)
		return
	}
	var read T
	document, err := yamltree.ReadOne([]byte(text), "the file is empty")
	if err == nil {
		root := yamltree.NewRoot(document, fileSchema)
		root.Decode(&read)
		if check != nil {
			check(&read, root)
		}
		err = root.Problems().Err()
	}
	if problems, ok := errors.AsType[Problems](err); ok {
		err = errors.Join(lists.Map(problems, func(p yamltree.Problem) error { return fmt.Errorf("%s:%s", path, p) })...)
	}
	r.report(at, err)
	if err == nil {
		*into = read
	}
}

// security reads the local files that the security section names.
func (r *resolver) security(c *Cluster) {
	s := &c.Security
	r.certificates(&s.OIDC.CACert, reference{field: "security.oidc.caCert"})
	check := func(a *security.Authentication, e *yamltree.Element) { a.Check(e, c.Kubernetes) }
	readLocalFile(r, "security.authentication", s.Authentication, check)
	readLocalFile(r, "security.auditPolicy", s.AuditPolicy, (*security.AuditPolicy).Check)
}
