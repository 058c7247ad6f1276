package remote

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/slipway-k8s/slipway/internal/lib/program"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	nodeAgentName = "slipway-node"
	// maxPreamble is the most that a login shell may print before the greeting.
	maxPreamble = 1 << 20
	// statusNotFound is a shell's exit status for a command that does not exist.
	statusNotFound = 127
)

var errNoGreeting = errors.New("it ended without a greeting")

// architectures maps what `uname -m` prints to GOARCH.
var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// launcher gets the node agent running on a host.
type launcher struct {
	find      func(arch string) (string, error)
	dir       string // on the host
	sudo      string
	superuser string // who needs no sudo

	binaries memo[string, binary]
	packed   memo[binary, []byte]
}

// binary is a node agent on the workstation.
type binary struct{ path, sha256 string }

func (l *launcher) binary(arch string) (binary, error) {
	return l.binaries.get(arch, func() (binary, error) {
		name, err := l.find(arch)
		if err != nil {
			return binary{}, err
		}
		file, err := os.Open(name)
		if err != nil {
			return binary{}, err
		}
		defer func() { _ = file.Close() }()
		hash := sha256.New()
		if _, err := io.Copy(hash, file); err != nil {
			return binary{}, err
		}
		return binary{path: name, sha256: hex.EncodeToString(hash.Sum(nil))}, nil
	})
}

func (l *launcher) remotePath(b binary) string { return path.Join(l.dir, b.sha256[:16], nodeAgentName) }

// launch guesses that the host has the node agent, for the workstation's
// architecture, and asks questions only when that fails. Any node agent that does
// not start is uploaded again, which also repairs a damaged one.
func (l *launcher) launch(sh *shell, user string) (*process, error) {
	guess, err := l.binary(runtime.GOARCH)
	if err == nil {
		if p, err := serve(sh, l.remotePath(guess)); !ended(err) {
			return p, err
		}
	}

	arch, err := architecture(sh, user)
	if err != nil {
		return nil, err
	}
	b, err := l.binary(arch)
	if err != nil {
		return nil, fmt.Errorf("find the node agent for linux/%s: %w", arch, err)
	}
	if b != guess {
		if p, err := serve(sh, l.remotePath(b)); !ended(err) {
			return p, err
		}
	}
	return l.install(sh, b)
}

// install uploads under a name of its own, so that neither a cut connection nor
// a second workstation can leave half a node agent in place. The node agent checks its
// hash and renames itself.
func (l *launcher) install(sh *shell, b binary) (*process, error) {
	temp := l.remotePath(b) + "." + rand.Text() + ".tmp"
	var p *process
	err := l.upload(sh, b, temp)
	if err != nil {
		err = fmt.Errorf("upload the node agent to %s: %w", l.dir, err)
	} else if p, err = serve(sh, temp, "--install", b.sha256); err == nil {
		return p, nil
	}
	_, _ = sh.run(nil, "rm", "-f", temp, temp+".gz") // err is what matters
	return nil, err
}

// upload sends the node agent compressed, which is less than half of it. Only a host without gzip gets it whole.
func (l *launcher) upload(sh *shell, b binary, name string) error {
	put := func(content io.Reader, name string) error {
		_, err := sh.run(content, "install", "-D", "-m", "0755", "/dev/stdin", name)
		return err
	}
	file, err := os.Open(b.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := sh.run(nil, "gzip", "--help"); err != nil {
		return put(file, name)
	}
	packed, err := l.packed.get(b, func() ([]byte, error) {
		var all bytes.Buffer
		packer := gzip.NewWriter(&all)
		_, err := io.Copy(packer, file)
		err = errors.Join(err, packer.Close())
		return all.Bytes(), err
	})
	if err == nil {
		err = put(bytes.NewReader(packed), name+".gz")
	}
	if err == nil {
		_, err = sh.run(nil, "gzip", "-d", name+".gz")
	}
	return err
}

// architecture asks through sudo, so that a failure here is sudo's, in whichever
// language it complains.
func architecture(sh *shell, user string) (string, error) {
	output, err := sh.run(nil, "uname", "-m")
	if exit, ok := errors.AsType[*exitError](err); ok {
		if exit.stderr == "" {
			exit.stderr = output // a forced command that turns this user away
		}
		switch {
		case len(sh.prefix) == 0:
		case exit.status == statusNotFound:
			return "", marked{fmt.Errorf("sudo is not installed: %w\nInstall it, or log in as root", err), agentapi.ErrSudo}
		case sh.password != nil:
			return "", marked{fmt.Errorf("%s cannot run sudo: %w\n"+
				"Log in as root, or add this line to the host's sudoers: %s ALL=(ALL) ALL", user, err, user), agentapi.ErrSudo}
		default:
			return "", marked{fmt.Errorf("%s cannot run sudo without a password: %w\n"+
				"Set ssh.sudoPassword, log in as root, or add this line to the host's sudoers: %s ALL=(ALL) NOPASSWD: ALL",
				user, err, user), agentapi.ErrSudo}
		}
	}
	if err != nil {
		return "", fmt.Errorf("run uname -m: %w", err)
	}
	// What an rc file prints comes first, and need not end its line.
	for machine, arch := range architectures {
		if strings.HasSuffix(output, machine) {
			return arch, nil
		}
	}
	return "", fmt.Errorf("the host is neither x86_64 nor aarch64: uname -m printed %q",
		output[strings.LastIndexByte(output, '\n')+1:])
}

// serve starts a node agent and reads up to the end of its greeting.
func serve(sh *shell, nodeAgent string, flags ...string) (*process, error) {
	p, err := sh.start(append([]string{nodeAgent, "serve"}, flags...)...)
	if err != nil {
		return nil, err
	}
	err = skipPreamble(p.stdout)
	if errors.Is(err, io.EOF) {
		if err = p.wait(); err == nil {
			err = errNoGreeting
		}
	}
	if err != nil {
		return nil, fmt.Errorf("start the node agent: %w", err)
	}
	return p, nil
}

// ended reports whether a node agent failed to start and left the connection usable.
func ended(err error) bool {
	_, exited := errors.AsType[*exitError](err)
	return exited || errors.Is(err, errNoGreeting)
}

// skipPreamble reads single bytes, so that it takes nothing that follows the
// greeting and the stream needs no buffer. They come from the channel's memory.
func skipPreamble(r io.Reader) error {
	var (
		seen []byte
		next [1]byte
	)
	for !bytes.HasSuffix(seen, []byte(agentapi.Greeting)) {
		if len(seen) == maxPreamble {
			return errors.New("the login shell printed over 1 MiB before it")
		}
		if _, err := io.ReadFull(r, next[:]); err != nil {
			return err
		}
		seen = append(seen, next[0])
	}
	return nil
}

func findNodeAgent(arch string) (string, error) { return program.Find(nodeAgentName, arch) }
