package login

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/spec"
)

// defaultKeyFiles are OpenSSH's, in its order, less those that need a token.
var defaultKeyFiles = []string{"id_rsa", "id_ecdsa", "id_ed25519"}

// keyring finds the user's keys.
type keyring struct {
	home   string
	agent  *sshAgent
	prompt func(question string) (string, error)

	files    memo[string, *keyFile]
	unlocked memo[unlocking, ssh.Signer]
	asking   sync.Mutex // held while a question is on the terminal
}

// unlocking is one attempt at an encrypted key. An empty passphrase means asking.
type unlocking struct{ path, passphrase string }

// keyFile is a parsed identity file.
type keyFile struct {
	path   string
	public ssh.PublicKey // nil if neither the file nor its .pub tells
	// Exactly one of these is set.
	signer    ssh.Signer
	encrypted []byte
	unusable  error
}

// offer returns the keys to try at a hop.
func (k *keyring) offer(h hop) (offer, error) {
	if h.identityFile == "" {
		return k.defaults(h.passphrase)
	}
	signer, err := k.named(h.identityFile, h.passphrase)
	if err != nil {
		return offer{}, err
	}
	return offer{keys: []key{readyKey(h.identityFile, signer)}}, nil
}

// named settles everything before a connection is made, since nothing else will
// be tried.
func (k *keyring) named(path string, passphrase *spec.Secret) (ssh.Signer, error) {
	file, err := k.read(path)
	if err != nil {
		return nil, err
	}
	if file.signer != nil {
		return file.signer, nil
	}
	held, _ := k.agent.list() // a dead agent holds nothing
	if i := indexOfKey(held, file.public); i >= 0 {
		return held[i], nil
	}
	return k.unlock(file, passphrase)
}

// defaults offers the agent's keys and then the default files. An encrypted one
// is unlocked only once a server has said that it would accept it.
func (k *keyring) defaults(passphrase *spec.Secret) (offer, error) {
	var o offer
	held, err := k.agent.list()
	if err != nil {
		o.skipped = append(o.skipped, err)
	}
	for _, signer := range held {
		o.keys = append(o.keys, readyKey("agent key "+ssh.FingerprintSHA256(signer.PublicKey()), signer))
	}
	for _, path := range k.defaultPaths() {
		file, err := k.read(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			o.skipped = append(o.skipped, err)
		case indexOfKey(held, file.public) >= 0:
		case file.signer != nil:
			o.keys = append(o.keys, readyKey(path, file.signer))
		case file.unusable != nil:
			o.skipped = append(o.skipped, file.unusable)
		case file.public == nil:
			o.skipped = append(o.skipped, fmt.Errorf("%s is encrypted and has no .pub file", path))
		default:
			o.keys = append(o.keys, key{name: path, public: file.public, signer: func() (ssh.Signer, error) {
				return k.unlock(file, passphrase)
			}})
		}
	}
	if len(o.keys) == 0 {
		return o, fmt.Errorf("no key to log in with (%s)\nSet ssh.identityFile, or add a key to the agent with ssh-add", o)
	}
	return o, nil
}

func (k *keyring) defaultPaths() []string {
	if k.home == "" {
		return nil
	}
	paths := make([]string, len(defaultKeyFiles))
	for i, name := range defaultKeyFiles {
		paths[i] = filepath.Join(k.home, ".ssh", name)
	}
	return paths
}

func (k *keyring) read(path string) (*keyFile, error) {
	return k.files.get(path, func() (*keyFile, error) {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("read the key: %w", err)
		}
		file := &keyFile{path: path}
		signer, err := ssh.ParsePrivateKey(data)
		if err == nil {
			file.signer, file.public = signer, signer.PublicKey()
			return file, nil
		}
		if missing, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
			file.encrypted, file.public = data, missing.PublicKey
		} else {
			file.unusable = fmt.Errorf("%s is not a usable private key, nor a key in the agent: %w", path, err)
		}
		if file.public == nil {
			file.public = publicHalf(path, data)
		}
		return file, nil
	})
}

// publicHalf returns the public key that data is, or the one in path.pub, or nil.
func publicHalf(path string, data []byte) ssh.PublicKey {
	if public, _, _, _, err := ssh.ParseAuthorizedKey(data); err == nil {
		return public
	}
	data, err := os.ReadFile(path + ".pub")
	if err != nil {
		return nil
	}
	public, _, _, _, err := ssh.ParseAuthorizedKey(data)
	if err != nil {
		return nil
	}
	return public
}

func (k *keyring) unlock(file *keyFile, secret *spec.Secret) (ssh.Signer, error) {
	if file.unusable != nil {
		return nil, file.unusable
	}
	var passphrase string
	if secret != nil {
		passphrase = secret.Reveal()
	}
	return k.unlocked.get(unlocking{file.path, passphrase}, func() (signer ssh.Signer, err error) {
		if passphrase == "" {
			if passphrase, err = k.ask(file.path); err != nil {
				return nil, err
			}
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(file.encrypted, []byte(passphrase))
		switch {
		case errors.Is(err, x509.IncorrectPasswordError):
			return nil, fmt.Errorf("wrong passphrase for the key %s", file.path)
		case err != nil:
			return nil, fmt.Errorf("decrypt the key %s: %w", file.path, err)
		}
		return signer, nil
	})
}

func (k *keyring) ask(path string) (string, error) {
	if k.prompt == nil {
		return "", fmt.Errorf("the key %s is encrypted, and there is no terminal to ask for its passphrase\n"+
			"Add it to the agent with ssh-add, or set ssh.passphrase", path)
	}
	k.asking.Lock()
	defer k.asking.Unlock()
	passphrase, err := k.prompt("Passphrase for " + path + ": ")
	if err != nil {
		return "", fmt.Errorf("ask for the passphrase of %s: %w", path, err)
	}
	return passphrase, nil
}

func indexOfKey(signers []ssh.Signer, public ssh.PublicKey) int {
	if public == nil {
		return -1
	}
	want := public.Marshal()
	return slices.IndexFunc(signers, func(s ssh.Signer) bool { return bytes.Equal(s.PublicKey().Marshal(), want) })
}
