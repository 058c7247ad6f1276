package etcd

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const secretsPrefix = "/registry/secrets/"

// census follows Secrets through their revisions, oldest first. Only the last
// counts: earlier ones may need a key that has been dropped since.
type census struct {
	keyring
	// live holds digests of names, which keeps a million of them small.
	live       map[[16]byte]struct{}
	unreadable map[string]string
}

func newCensus(encryptionConfig []byte) (*census, error) {
	ring, err := parseKeyring(encryptionConfig)
	return &census{ring, map[[16]byte]struct{}{}, map[string]string{}}, err
}

// secretName also knows a Secret under an --etcd-prefix of the user's. There only its
// value tells it from a custom resource named "secrets", which is stored as JSON.
func secretName(key, value []byte) ([]byte, bool) {
	if name, ok := bytes.CutPrefix(key, []byte(secretsPrefix)); ok {
		return name, true
	}
	_, name, _ := bytes.Cut(key, []byte("/secrets/"))
	return name, bytes.Count(name, []byte("/")) == 1 && !bytes.HasPrefix(value, []byte("{"))
}

func (c *census) note(key, value []byte, deleted bool) {
	name, isSecret := secretName(key, value)
	if !isSecret {
		return
	}
	sum := sha256.Sum256(name)
	delete(c.unreadable, string(name))
	if deleted {
		delete(c.live, [16]byte(sum[:]))
		return
	}
	c.live[[16]byte(sum[:])] = struct{}{}
	if why := c.objection(key, value); why != "" {
		c.unreadable[string(name)] = why
	}
}

func (c *census) verdict() error {
	if len(c.unreadable) == 0 {
		return nil
	}
	var examples strings.Builder
	names := slices.Sorted(maps.Keys(c.unreadable))
	for _, name := range names[:min(3, len(names))] {
		fmt.Fprintf(&examples, "\n  %s %s", name, c.unreadable[name])
	}
	return fmt.Errorf("%d of the snapshot's %d Secrets cannot be read%s", len(names), len(c.live), examples.String())
}
