package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

const (
	ageSecretMark = "AGE-SECRET-KEY-"
	pemSecretMark = "PRIVATE KEY-----"
)

// No error here quotes a line or an argument that may be a private key.

// ParseRecipients takes public keys of age or SSH, and the paths of files that
// have one on each line.
func ParseRecipients(args []string) ([]age.Recipient, error) {
	var all []age.Recipient
	for _, arg := range args {
		found, err := recipientsOf(strings.TrimSpace(arg))
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	// age refuses none at all, and some mixtures.
	_, err := age.Encrypt(io.Discard, all...)
	return all, err
}

func recipientsOf(arg string) ([]age.Recipient, error) {
	if isPrivate(arg) {
		return nil, errors.New("a recipient is a private key: give its public key, which age-keygen -y prints")
	}
	recipient, keyErr := parseRecipient(arg)
	if keyErr == nil {
		return []age.Recipient{recipient}, nil
	}
	if _, err := os.Stat(arg); err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("recipient %.80q is neither a file nor a key: %w", arg, keyErr)
	}
	text, err := readKeyFile(arg)
	if err != nil {
		return nil, err
	}
	if isPrivate(text) {
		return nil, fmt.Errorf("%s holds a private key: give its public key, which age-keygen -y or ssh-keygen -y prints", arg)
	}
	return parseLines(arg, text, parseRecipient)
}

func isPrivate(text string) bool {
	return strings.Contains(strings.ToUpper(text), ageSecretMark) || strings.Contains(text, pemSecretMark)
}

func parseRecipient(text string) (age.Recipient, error) {
	switch {
	case strings.Contains(text, "\n"):
		return nil, errors.New("it has several lines: give each key by itself, or put them in a file")
	case strings.HasPrefix(text, "age1"):
		found, err := age.ParseRecipients(strings.NewReader(text))
		if err != nil {
			return nil, errors.New("it starts like an age key, but is mistyped, cut short, followed by other text, or a plugin's")
		}
		return found[0], nil
	case strings.HasPrefix(text, "ssh-ed25519"), strings.HasPrefix(text, "ssh-rsa"):
		// SSH would take a second key on the line for a comment.
		if strings.Count(text, " AAAA") > 1 || strings.Contains(text, " age1") {
			return nil, errors.New("it has more than one key")
		}
		found, err := agessh.ParseRecipient(text)
		if err != nil {
			return nil, errors.New("it starts like an SSH key, but is mistyped, cut short, or an RSA key of under 2048 bits")
		}
		return found, nil
	}
	return nil, errors.New("a public key starts with age1, ssh-ed25519 or ssh-rsa")
}

// A Prompt asks the user for a passphrase.
type Prompt func(question string) (string, error)

// LoadIdentities reads files of age's private keys, and SSH private keys. One that
// has a passphrase needs a prompt.
func LoadIdentities(files []string, prompt Prompt) ([]age.Identity, error) {
	if len(files) == 0 {
		return nil, errors.New("a backup opens only with a private key: name its file with --identity")
	}
	var all []age.Identity
	for _, file := range files {
		found, err := identitiesOf(file, prompt)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func identitiesOf(file string, prompt Prompt) ([]age.Identity, error) {
	if isPrivate(file) {
		return nil, errors.New("an identity is the name of a file, not the private key itself")
	}
	text, err := readKeyFile(file)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(text, ageIntro), strings.HasPrefix(text, "-----BEGIN AGE ENCRYPTED"):
		return nil, fmt.Errorf("%s is itself encrypted: pass it through age, as in --identity <(age -d %[1]s)", file)
	case strings.Contains(text, pemSecretMark):
		identity, err := sshIdentity(file, []byte(text), prompt)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		return []age.Identity{identity}, nil
	}
	return parseLines(file, text, func(line string) (age.Identity, error) {
		if found, err := age.ParseIdentities(strings.NewReader(line)); err == nil {
			return found[0], nil
		}
		if _, err := parseRecipient(line); err == nil {
			return nil, errors.New("it is a public key, and only the private one decrypts")
		}
		return nil, errors.New("it is not a whole private key of age, which is one word that starts with " + ageSecretMark)
	})
}

func sshIdentity(file string, pem []byte, prompt Prompt) (age.Identity, error) {
	identity, err := agessh.ParseIdentity(pem)
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case !isLocked:
		return identity, err
	case prompt == nil:
		return nil, errors.New("it has a passphrase, and there is no terminal to ask on")
	}
	passphrase, err := prompt("Passphrase for " + file + ": ")
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKeyWithPassphrase(pem, []byte(passphrase))
	if err != nil {
		return nil, err
	}
	if locked.PublicKey == nil { // the old format hides it
		locked.PublicKey = key.PublicKey()
	}
	return agessh.NewEncryptedSSHIdentity(locked.PublicKey, pem, func() ([]byte, error) { return []byte(passphrase), nil })
}

func readKeyFile(path string) (string, error) {
	text, err := userfile.ReadText(path, userfile.Keys)
	return string(text), err
}

func parseLines[Key any](file, text string, parse func(string) (Key, error)) ([]Key, error) {
	var keys []Key
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key", file)
	}
	return keys, nil
}
