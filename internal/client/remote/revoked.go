package remote

import (
	"bytes"
	"fmt"
	"os/exec"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lib/charset"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

// revocationListMagic begins a key revocation list, as ssh-keygen -k writes it.
const revocationListMagic = "SSHKRL\n\x00"

// checkNotRevoked looks for a host's key in a file of RevokedHostKeys. As for ssh, a file that cannot be read revokes every key.
func checkNotRevoked(file string, shown ssh.PublicKey) error {
	data, err := userfile.Read(file, userfile.KnownHosts)
	if err != nil {
		return fmt.Errorf("read RevokedHostKeys: %w", err)
	}
	if bytes.HasPrefix(data, []byte(revocationListMagic)) {
		return queryRevocationList(file, shown)
	}
	cert, _ := shown.(*ssh.Certificate)
	for line := range bytes.Lines(charset.Decode(data)) {
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		revoked, _, _, _, err := ssh.ParseAuthorizedKey(line)
		if err != nil {
			return fmt.Errorf("read RevokedHostKeys: %s has a line that is no public key", file)
		}
		if sameKey(certifiedKey(revoked), certifiedKey(shown)) || cert != nil && sameKey(revoked, cert.SignatureKey) {
			return fmt.Errorf("the host key %s is revoked in %s", describe(certifiedKey(shown)), file)
		}
	}
	return nil
}

// queryRevocationList leaves OpenSSH's binary format to OpenSSH.
func queryRevocationList(file string, shown ssh.PublicKey) error {
	query := exec.Command("ssh-keygen", "-Q", "-f", file, "/dev/stdin") //nolint:noctx // it only reads one file
	query.Stdin = bytes.NewReader(ssh.MarshalAuthorizedKey(shown))
	answer, err := query.CombinedOutput()
	switch {
	case bytes.HasSuffix(bytes.TrimSpace(answer), []byte("REVOKED")):
		return fmt.Errorf("the host key %s is revoked in %s", describe(certifiedKey(shown)), file)
	case err != nil:
		return fmt.Errorf("ssh-keygen cannot look the host key up in %s: %w %s", file, err, bytes.TrimSpace(answer))
	}
	return nil
}
