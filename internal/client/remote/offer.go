package remote

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// maxNamedKeys keeps the error for a full agent readable.
const maxNamedKeys = 4

// offer is the keys to try at one hop, in order.
type offer struct {
	keys    []key
	skipped []error // why others are missing
}

// key can be shown to a server before its private half is at hand.
type key struct {
	name   string
	public ssh.PublicKey
	signer func() (ssh.Signer, error)
}

func readyKey(name string, signer ssh.Signer) key {
	return key{name: name, public: signer.PublicKey(), signer: func() (ssh.Signer, error) { return signer, nil }}
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func (o offer) index(public ssh.PublicKey) int {
	return slices.IndexFunc(o.keys, func(k key) bool { return sameKey(k.public, public) })
}

// add offers no key twice.
func (o *offer) add(k key) {
	if o.index(k.public) < 0 {
		o.keys = append(o.keys, k)
	}
}

// addHeld offers what an agent holds of a file's key, certificates included, and
// says whether that makes the file needless.
func (o *offer) addHeld(held []ssh.Signer, file *keyFile) (found bool) {
	for _, signer := range held {
		if public := signer.PublicKey(); file.public != nil && sameKey(certifiedKey(public), certifiedKey(file.public)) {
			o.add(readyKey(file.path, signer))
			found = found || sameKey(public, file.public) || file.unusable != nil
		}
	}
	return found
}

func (o offer) String() string {
	names := lists.Map(o.keys[:min(len(o.keys), maxNamedKeys)], func(k key) string { return k.name })
	if more := len(o.keys) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	text := "none in the agent or in ~/.ssh"
	if len(names) > 0 {
		text = "offered " + strings.Join(names, ", ")
	}
	parts := []string{text}
	for _, err := range o.skipped {
		parts = append(parts, err.Error())
	}
	return strings.Join(parts, "; ")
}

// signers returns the keys for one handshake, which is paused while one signs.
func (o offer) signers(pause pauser) []ssh.Signer {
	return lists.Map(o.keys, func(k key) ssh.Signer { return pausingSigner{key: k, pause: pause} })
}

type pausingSigner struct {
	key
	pause pauser
}

func (s pausingSigner) PublicKey() ssh.PublicKey { return s.public }

func (s pausingSigner) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(rand, data, "")
}

func (s pausingSigner) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	defer s.pause()()
	signer, err := s.signer()
	if err != nil {
		return nil, err
	}
	var signature *ssh.Signature
	if choosy, ok := signer.(ssh.AlgorithmSigner); ok {
		signature, err = choosy.SignWithAlgorithm(rand, data, algorithm)
	} else {
		signature, err = signer.Sign(rand, data)
	}
	if err != nil {
		return nil, fmt.Errorf("sign with %s: %w", s.name, err)
	}
	return signature, nil
}
