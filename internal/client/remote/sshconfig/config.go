// Package sshconfig answers what OpenSSH's client configuration says about a
// host. Keywords that Slipway has no use for are passed over, whatever their value.
package sshconfig

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// maxIncludeDepth is OpenSSH's.
const maxIncludeDepth = 16

// Config reads each file once, when it is first needed. It is safe for concurrent use.
type Config struct {
	// Home holds .ssh/config, and SystemDir ssh_config. Either may be empty, for no such file.
	Home, SystemDir string

	files sync.Map // path to func() ([]directive, error)
}

// Query is a host as it would be given to ssh.
type Query struct {
	Alias string
	// User and Port, if set, win over the configuration.
	User string
	Port int
	// LocalUser is the user of last resort.
	LocalUser string
}

// Host is the answer. Its paths and its command are expanded. Name, User and Port
// are always set, and the rest is zero where the configuration is silent.
type Host struct {
	Name, User string
	Port       int
	// At most one of these is set.
	ProxyJump, ProxyCommand string
	ConnectTimeout          time.Duration

	IdentityFiles, CertificateFiles []string
	IdentitiesOnly                  bool
	// Agent is the path of a socket, or empty for no agent.
	Agent *string

	// These are empty, and not nil, for "none".
	UserKnownHosts, GlobalKnownHosts []string
	HostKeyAlias                     string
	HashKnownHosts                   bool
	RevokedHostKeys                  []string
	// HostKeyChecking is StrictHostKeyChecking in the cluster file's words. The value "no" counts as accept-new.
	HostKeyChecking string

	// Lines are where these settings come from.
	Lines []Line
	// Doubts are the lines that would change these settings if they applied, which cannot be told.
	Doubts []Doubt
}

// Lookup goes through the user's file and then the system's. It runs the commands of Match exec.
func (c *Config) Lookup(ctx context.Context, q Query) (Host, error) {
	l := &lookup{Config: c, Query: q, found: map[string][]directive{}}
	err := l.pass(ctx)
	if err == nil && (l.wantsFinal || l.canonicalizes()) {
		l.final = true
		err = l.pass(ctx)
	}
	if err != nil {
		return Host{}, err
	}
	return l.host()
}

// lookup is one walk through the files.
type lookup struct {
	*Config
	Query
	// found has the lines that apply, in order, by their keyword in lower case.
	found map[string][]directive
	// doubts are the lines that would count if a Match that cannot be judged held.
	doubts []Doubt
	// Match final asks for a second pass, in which the host goes by its real name.
	wantsFinal, final bool
	// err is the first bad value.
	err error
}

func (l *lookup) pass(ctx context.Context) error {
	if l.Home != "" {
		dir := filepath.Join(l.Home, ".ssh")
		if err := l.walk(ctx, filepath.Join(dir, "config"), dir, 0, nil); err != nil {
			return err
		}
	}
	if l.SystemDir == "" {
		return nil
	}
	return l.walk(ctx, filepath.Join(l.SystemDir, "ssh_config"), l.SystemDir, 0, nil)
}

// walk goes through a file, whose relative includes are in dir. outer is the doubt about the line that includes it.
func (l *lookup) walk(ctx context.Context, path, dir string, depth int, outer error) error {
	read, _ := l.files.LoadOrStore(path, sync.OnceValues(func() ([]directive, error) { return readFile(path) }))
	directives, err := read.(func() ([]directive, error))()
	block := verdict{applies: true, doubt: outer}
	for i := 0; err == nil && i < len(directives); i++ {
		switch d := directives[i]; {
		case d.is("Host"):
			block.doubt = outer
			block.applies, err = l.matchHost(d)
		case d.is("Match"):
			block, err = l.match(ctx, d, outer)
		case !block.applies:
		case d.is("Include"):
			err = l.include(ctx, d, dir, depth, block.doubt)
		case block.doubt != nil:
			l.noteDoubt(d, block.doubt)
		default:
			l.found[d.setting()] = append(l.found[d.setting()], d)
		}
	}
	return err
}

// setting is the key of the line in found.
func (d directive) setting() string {
	if d.is("ProxyJump") || d.is("ProxyCommand") {
		return proxy
	}
	return strings.ToLower(d.keyword)
}

// proxy stands for ProxyJump and ProxyCommand, of which the first to appear wins.
const proxy = "a proxy"

func (l *lookup) include(ctx context.Context, d directive, dir string, depth int, doubt error) error {
	if depth == maxIncludeDepth {
		return d.errorf("the files include each other")
	}
	patterns, err := d.words()
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		if pattern = l.expandHome(pattern); !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return d.errorf("%w", err)
		}
		for _, path := range paths {
			// Unlike a shell's, Go's * also finds an editor's hidden files.
			if strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".") {
				continue
			}
			if err := l.walk(ctx, path, dir, depth+1, doubt); err != nil {
				return err
			}
		}
	}
	return nil
}
