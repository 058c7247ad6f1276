package remote

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// defaultKeyFiles are OpenSSH's, in its order, less those that need a token.
var defaultKeyFiles = []string{"id_rsa", "id_ecdsa", "id_ed25519"}

// identity says which keys a hop is offered.
type identity struct {
	// named is the cluster file's key, beside which no other is offered.
	named string
	// files are those of the SSH configuration. Nil stands for the default ones.
	files []string
	// only leaves out the agent's keys that are not among files.
	only         bool
	certificates []string
	agent        string
	passphrase   *clusterfile.Secret
}

// keyring finds the user's keys.
type keyring struct {
	home   string
	person *person
	// life ends when the connections to SSH agents are no longer needed.
	life context.Context

	agents       memo[string, []ssh.Signer]
	files        memo[string, *keyFile]
	certificates memo[string, *ssh.Certificate]
	unlocked     memo[unlocking, ssh.Signer]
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

// offer returns the keys to try at a hop, each followed by its certificates.
func (k *keyring) offer(id identity) (offer, error) {
	var o offer
	paths := []string{id.named}
	if id.named == "" {
		o, paths = k.unnamed(id)
	} else if err := k.named(&o, id); err != nil {
		return o, err
	}
	sources := slices.Clone(id.certificates)
	for _, path := range paths {
		if beside := strings.TrimSuffix(path, ".pub") + "-cert.pub"; !slices.Contains(sources, beside) {
			sources = append(sources, beside)
		}
	}
	for i, path := range sources {
		cert, err := k.readCertificate(path)
		if err != nil {
			configured := i < len(id.certificates)
			if configured || !errors.Is(err, fs.ErrNotExist) {
				o.skipped = append(o.skipped, err)
			}
		} else if at := o.index(cert.Key); at >= 0 && o.index(cert) < 0 {
			o.keys = slices.Insert(o.keys, at+1, o.keys[at].certifiedBy(cert, path))
		}
	}
	return o, nil
}

// named prepares the key that the cluster file names. It reports every problem before a connection is made, since no other
// key will be tried.
func (k *keyring) named(o *offer, id identity) error {
	file, err := k.read(id.named)
	if err != nil {
		return err
	}
	if file.signer != nil {
		o.add(readyKey(id.named, file.signer))
	}
	held, _ := k.agentKeys(id.agent) // a dead agent holds nothing
	if o.addHeld(held, file) || file.signer != nil {
		return nil
	}
	signer, err := k.unlock(file, id.passphrase)
	if err == nil {
		o.add(readyKey(id.named, signer))
	}
	return err
}

// unnamed offers the configuration's files and then the agent's keys, or else the
// agent's keys and then the default files. It also returns the files' paths.
func (k *keyring) unnamed(id identity) (o offer, paths []string) {
	held, err := k.agentKeys(id.agent)
	if err != nil {
		o.skipped = append(o.skipped, err)
	}
	addAgent := func() {
		for _, signer := range held {
			if !id.only {
				o.add(readyKey("agent key "+ssh.FingerprintSHA256(signer.PublicKey()), signer))
			}
		}
	}
	if paths = id.files; paths == nil {
		paths = k.defaultPaths()
		addAgent()
	}
	for _, path := range paths {
		err := k.addFile(&o, path, held, id.passphrase)
		if err != nil && (id.files != nil || !errors.Is(err, fs.ErrNotExist)) {
			o.skipped = append(o.skipped, err)
		}
	}
	addAgent()
	return o, paths
}

// addFile leaves an encrypted key locked until a server has said that it would accept it.
func (k *keyring) addFile(o *offer, path string, held []ssh.Signer, passphrase *clusterfile.Secret) error {
	file, err := k.read(path)
	switch {
	case err != nil:
		return err
	case o.addHeld(held, file):
	case file.signer != nil:
		o.add(readyKey(path, file.signer))
	case file.unusable != nil:
		return file.unusable
	case file.public == nil:
		return fmt.Errorf("%s is encrypted and has no .pub file", path)
	default:
		o.add(key{name: path, public: file.public, signer: func() (ssh.Signer, error) { return k.unlock(file, passphrase) }})
	}
	return nil
}

// agentTimeout bounds listing the keys: the socket of a forwarded agent whose
// other end is gone accepts connections and never answers.
const agentTimeout = 3 * time.Second

// agentKeys returns an SSH agent's keys as they were at the first call. socket is empty if there is no agent.
func (k *keyring) agentKeys(socket string) ([]ssh.Signer, error) {
	if socket == "" {
		return nil, nil
	}
	signers, err := k.agents.get(socket, func() ([]ssh.Signer, error) {
		ctx, cancel := context.WithTimeout(context.Background(), agentTimeout)
		defer cancel()
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(k.life, func() { _ = conn.Close() })
		return await(ctx, agent.NewClient(conn).Signers)
	})
	if err != nil {
		return nil, fmt.Errorf("the agent does not answer: %w", err)
	}
	return signers, nil
}

func (k *keyring) defaultPaths() []string {
	if k.home == "" {
		return nil
	}
	return lists.Map(defaultKeyFiles, func(name string) string { return filepath.Join(k.home, ".ssh", name) })
}

func (k *keyring) read(path string) (*keyFile, error) {
	return k.files.get(path, func() (*keyFile, error) {
		data, err := userfile.ReadText(path, userfile.Keys)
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
	data, _ = userfile.ReadText(path+".pub", userfile.Keys) // One that cannot be read holds no key.
	public, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return public
}

func (k *keyring) unlock(file *keyFile, secret *clusterfile.Secret) (ssh.Signer, error) {
	if file.unusable != nil {
		return nil, file.unusable
	}
	passphrase := clusterfile.Value{Secret: secret}.Reveal()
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
	if !k.person.present() {
		return "", fmt.Errorf("the key %s is encrypted, and there is no terminal to ask for its passphrase\n"+
			"Add it to the agent with ssh-add, or set ssh.passphrase", path)
	}
	passphrase, err := k.person.secret("Passphrase for " + path + ": ")
	if err != nil {
		return "", fmt.Errorf("ask for the passphrase of %s: %w", path, err)
	}
	return passphrase, nil
}
