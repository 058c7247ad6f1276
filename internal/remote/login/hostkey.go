package login

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

// plainHostKeyAlgorithms is in OpenSSH's order, so that the fingerprint of an
// unknown host is the one that ssh shows.
var plainHostKeyAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

// hostKeys loads known_hosts files.
type hostKeys struct {
	home, systemFile string
	loaded           memo[string, *knownHosts]
}

// load parses file, or the user's and the system's if file is empty. A file
// that does not exist knows no host.
func (k *hostKeys) load(file string) (*knownHosts, error) {
	return k.loaded.get(file, func() (*knownHosts, error) {
		files := []string{file}
		if file == "" {
			files = []string{k.systemFile}
			if k.home != "" {
				files = []string{filepath.Join(k.home, ".ssh", "known_hosts"), k.systemFile}
			}
		}
		known := &knownHosts{file: files[0]}
		files = slices.DeleteFunc(files, func(path string) bool {
			_, err := os.Stat(path)
			return errors.Is(err, fs.ErrNotExist)
		})
		var err error
		if known.db, err = knownhosts.NewDB(files...); err != nil {
			return nil, fmt.Errorf("read the known hosts: %w", err)
		}
		return known, nil
	})
}

// knownHosts judges host keys.
type knownHosts struct {
	db   *knownhosts.HostKeyDB
	file string // where a new key belongs
}

// algorithms asks first for the types of key that are known for address. The
// others follow, so that a host that has none of those is reported as changed,
// with its fingerprint.
func (k *knownHosts) algorithms(address string) []string {
	secure := ssh.SupportedAlgorithms().HostKeys
	wanted := slices.DeleteFunc(k.db.HostKeyAlgorithms(address), func(name string) bool {
		return !slices.Contains(secure, name)
	})
	for _, name := range plainHostKeyAlgorithms {
		if !slices.Contains(wanted, name) {
			wanted = append(wanted, name)
		}
	}
	return wanted
}

func (k *knownHosts) verify(address string, key ssh.PublicKey) error {
	// Only the name counts, as with OpenSSH's CheckHostIP=no.
	err := k.db.HostKeyCallback()(address, &net.TCPAddr{IP: net.IPv4zero}, key)
	if err == nil {
		return nil
	}
	shown := key.Type() + " " + ssh.FingerprintSHA256(key)
	if revoked, ok := errors.AsType[*xknownhosts.RevokedError](err); ok {
		return fmt.Errorf("the host key %s is revoked in %s:%d", shown, revoked.Revoked.Filename, revoked.Revoked.Line)
	}
	mismatch, ok := errors.AsType[*xknownhosts.KeyError](err)
	if !ok {
		return fmt.Errorf("the host key %s is not trusted: %w", shown, err)
	}
	if len(mismatch.Want) == 0 {
		return fmt.Errorf("the host key is unknown: %s\n"+
			"Compare it with what `ssh-keygen -lf` prints for the host's key in /etc/ssh, then add this line to %s:\n%s",
			shown, k.file, xknownhosts.Line([]string{address}, key))
	}
	old := mismatch.Want[max(0, slices.IndexFunc(mismatch.Want, func(known xknownhosts.KnownKey) bool {
		return known.Key.Type() == key.Type()
	}))]
	return fmt.Errorf("the host key has changed: it is %s, but %s:%d has %s %s\n"+
		"Someone may be intercepting the connection. If the host was reinstalled, run: ssh-keygen -f %q -R %q",
		shown, old.Filename, old.Line, old.Key.Type(), ssh.FingerprintSHA256(old.Key),
		old.Filename, xknownhosts.Normalize(address))
}
