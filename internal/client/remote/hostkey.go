package remote

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const standardPort = "22"

// Both lists of algorithms are in OpenSSH's order, so that the fingerprint of an unknown host is the one that ssh shows.
var (
	plainHostKeyAlgorithms = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
	hostCertificateAlgorithms = []string{
		ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
		ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
	}
)

// trust says how a hop's host key is judged.
type trust struct {
	// name is the host and port that it is known by.
	name   string
	pinned []string
	// A new key goes into the first of own.
	own, system []string
	// revoked are the files of RevokedHostKeys.
	revoked  []string
	checking string
	hashed   bool
}

// hostKeys is what a run knows of hosts' keys.
type hostKeys struct {
	person *person
	loaded memo[string, *knownHosts]
	// learned has the key that each unknown host showed first, by its name.
	learned memo[string, ssh.PublicKey]
}

// verifier judges the key of one hop.
type verifier struct {
	trust
	*hostKeys
	known *knownHosts
	pins  []ssh.PublicKey
}

func (k *hostKeys) verifier(t trust) (*verifier, error) {
	files := slices.Concat(t.own, t.system)
	known, err := k.loaded.get(strings.Join(files, "\x00"), func() (*knownHosts, error) { return readKnownHosts(files) })
	if err != nil {
		return nil, fmt.Errorf("read the known hosts: %w", err)
	}
	v := &verifier{trust: t, hostKeys: k, known: known}
	for i, line := range t.pinned {
		pin, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return nil, fmt.Errorf("ssh.hostKeys[%d] is not a valid public key", i)
		}
		v.pins = append(v.pins, pin)
	}
	return v, nil
}

// withoutPort is the name under which OpenSSH also looks for a host that is unknown on its port.
func (v *verifier) withoutPort() string {
	host, _, _ := net.SplitHostPort(v.name) // JoinHostPort made it
	return net.JoinHostPort(host, standardPort)
}

// algorithms asks first for what can be verified, in the order of its entries. The
// others follow, so that a host that has none of those is reported as changed, with
// its fingerprint.
func (v *verifier) algorithms() []string {
	entries := lists.Map(v.pins, func(pin ssh.PublicKey) knownhosts.PublicKey { return knownhosts.PublicKey{PublicKey: pin} })
	if len(entries) == 0 {
		entries = slices.Concat(v.known.db.HostKeys(v.name), v.known.db.HostKeys(v.withoutPort()))
	}
	hasAuthority := slices.ContainsFunc(entries, func(entry knownhosts.PublicKey) bool { return entry.Cert })
	var wanted []string
	for _, entry := range entries {
		for i, plain := range plainHostKeyAlgorithms {
			fits := plain == entry.Type() || entry.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(plain, "rsa-")
			// An authority signs keys of any type, and may vouch for the successor of a known one.
			if entry.Cert || fits && hasAuthority {
				wanted = append(wanted, hostCertificateAlgorithms[i])
			}
			if fits && !entry.Cert {
				wanted = append(wanted, plain)
			}
		}
	}
	return lists.Distinct(append(wanted, plainHostKeyAlgorithms...))
}

func (v *verifier) verify(shown ssh.PublicKey, pause pauser) error {
	for _, file := range v.revoked {
		if err := checkNotRevoked(file, shown); err != nil {
			return err
		}
	}
	key := certifiedKey(shown)
	err := v.known.check(v.name, key)
	if revoked, ok := errors.AsType[*xknownhosts.RevokedError](err); ok {
		return fmt.Errorf("the host key %s is revoked in %s:%d", describe(key), v.known.file(revoked.Revoked), revoked.Revoked.Line)
	}
	if len(v.pins) > 0 {
		if slices.ContainsFunc(v.pins, func(pin ssh.PublicKey) bool { return sameKey(pin, key) }) {
			return nil
		}
		return changed(key, "ssh.hostKeys", v.pins[0], "put its new key in the cluster file")
	}
	mismatch, ok := errors.AsType[*xknownhosts.KeyError](err)
	if !ok {
		return err
	}
	var certErr error
	if cert, ok := shown.(*ssh.Certificate); ok {
		if certErr = v.checkCertificate(cert); certErr == nil {
			return nil
		}
	}
	if old, ok := v.earlierKey(mismatch.Want, key); ok {
		file := v.known.file(old)
		remedy := fmt.Sprintf("run: ssh-keygen -f %q -R %q", file, xknownhosts.Normalize(v.name))
		return changed(key, fmt.Sprint(file, ":", old.Line), old.Key, remedy)
	}
	if v.known.check(v.withoutPort(), key) == nil {
		return nil
	}
	if certErr != nil {
		return fmt.Errorf("the certificate of the host key %s is not trusted: %w", describe(key), certErr)
	}
	defer pause()()
	first, err := v.learned.get(v.name, func() (ssh.PublicKey, error) { return key, v.learn(key) })
	if err == nil && !sameKey(first, key) {
		return changed(key, "an earlier login of this run", first, "remove its old key from the known hosts")
	}
	return err
}

// checkCertificate reports the objection of an authority that knows the host, if one does.
func (v *verifier) checkCertificate(cert *ssh.Certificate) error {
	name := v.withoutPort()
	if v.isAuthority(v.name, cert.SignatureKey) {
		name = v.name
	}
	return v.known.check(name, cert)
}

func (v *verifier) isAuthority(name string, key ssh.PublicKey) bool {
	return slices.ContainsFunc(v.known.db.HostKeys(name), func(known knownhosts.PublicKey) bool {
		return known.Cert && sameKey(known, key)
	})
}

// earlierKey picks from a host's entries one that is no authority, of key's type if it can.
func (v *verifier) earlierKey(entries []xknownhosts.KnownKey, key ssh.PublicKey) (old xknownhosts.KnownKey, found bool) {
	for _, entry := range entries {
		if !v.isAuthority(v.name, entry.Key) && (!found || entry.Key.Type() == key.Type()) {
			old, found = entry, true
		}
	}
	return old, found
}

// learn records the key of an unknown host, if it may.
func (v *verifier) learn(key ssh.PublicKey) error {
	name := xknownhosts.Normalize(v.name)
	file := "the known hosts"
	if len(v.own) > 0 {
		file = v.own[0]
	}
	accepted := v.checking == clusterfile.HostKeyAcceptNew
	if v.checking == clusterfile.HostKeyAsk && v.person.present() {
		question := fmt.Sprintf("The host key of %s is unknown: %s\nTrust it, and add it to %s?", name, describe(key), file)
		accepted = v.person.confirms(question)
	}
	if !accepted {
		return fmt.Errorf("the host key is unknown: %s\n"+
			"Compare it with what `ssh-keygen -lf` prints for the host's key in /etc/ssh, then add this line to %s:\n%s",
			describe(key), file, xknownhosts.Line([]string{name}, key))
	}
	if len(v.own) == 0 {
		return nil
	}
	if v.hashed {
		name = xknownhosts.HashHostname(name)
	}
	if err := addKnownHost(file, name+" "+strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))); err != nil {
		return fmt.Errorf("record the new host key, without which a change would go unnoticed: %w", err)
	}
	return nil
}

func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func changed(key ssh.PublicKey, source string, old ssh.PublicKey, remedy string) error {
	return fmt.Errorf("the host key has changed: it is %s, but %s has %s\n"+
		"Someone may be intercepting the connection. If the host was reinstalled, %s", describe(key), source, describe(old), remedy)
}
