package lab

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

const (
	// authorizedKeysFile, in stateDir, holds the public half of IdentityFile.
	authorizedKeysFile = "authorized_keys"
	// hostKeyFile lies beside a host's disk, and so outlives a wipe.
	hostKeyFile = "ssh_host_ed25519_key"
)

// writeAccess makes the lab's keys, and the files that SSH clients need.
func (l *Lab) writeAccess() error {
	identity, err := writeKey(l.Path(IdentityFile))
	if err != nil {
		return err
	}
	if err := os.WriteFile(l.state(authorizedKeysFile), ssh.MarshalAuthorizedKey(identity), 0o600); err != nil {
		return err
	}
	var known bytes.Buffer
	for _, h := range l.Hosts {
		if err := os.MkdirAll(l.hostPath(h.Name), 0o700); err != nil {
			return err
		}
		key, err := writeKey(l.hostPath(h.Name, hostKeyFile))
		if err != nil {
			return err
		}
		// The inner address serves those who jump through another host.
		names := []string{net.JoinHostPort(loopback, strconv.Itoa(h.SSHPort)), h.Address.String()}
		fmt.Fprintln(&known, knownhosts.Line(names, key))
	}
	if err := os.WriteFile(l.Path(KnownHostsFile), known.Bytes(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(l.Path(SSHConfigFile), l.sshConfig(), 0o644)
}

func writeKey(path string) (ssh.PublicKey, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "slipway lab")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, pem.EncodeToMemory(block), 0o600); err != nil {
		return nil, err
	}
	return ssh.NewPublicKey(public)
}

func (l *Lab) sshConfig() []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace
	var out bytes.Buffer
	var names []string
	for _, h := range l.Hosts {
		fmt.Fprintf(&out, "Host %s\n  Port %d\n", h.Name, h.SSHPort)
		names = append(names, h.Name)
	}
	fmt.Fprintf(&out, `
Host %s
  HostName %s
  User %s
  IdentityFile "%s"
  IdentitiesOnly yes
  UserKnownHostsFile "%s"
  StrictHostKeyChecking yes
  UpdateHostKeys no
`, strings.Join(names, " "), loopback, User, escape(l.Path(IdentityFile)), escape(l.Path(KnownHostsFile)))
	return out.Bytes()
}
