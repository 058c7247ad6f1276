package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// A file of the key set is modelled as the names of the keys in it, with spaces between
// them and the one in use first. That text stands for its digest too.

// plaintext stands for the provider that does not encrypt.
const plaintext = "plain"

func first(file string) string {
	name, _, _ := strings.Cut(file, " ")
	return name
}

func has(file, name string) bool {
	for other := range strings.SplitSeq(file, " ") {
		if other == name {
			return true
		}
	}
	return false
}

func (w *world) newKey() string {
	w.keysMade++
	return fmt.Sprint("k", w.keysMade)
}

func (r *run) makeKeys(m *machine, a action.MakeKeys) {
	if m.disk.NewKeys != nil {
		return
	}
	if r.keysMade > 0 {
		r.breach(ErrOneCluster, "%s makes a second key set", m)
	}
	set := a.Set
	set.ClusterID, set.Digests = "the-cluster", map[string]string{}
	pairs := map[string]string{layout.AccountPublicKeys: layout.AccountKey}
	for _, ca := range state.CAs() {
		pairs[ca.CertPath()] = ca.KeyPath()
	}
	for _, public := range slices.Sorted(maps.Keys(pairs)) {
		set.Digests[public] = r.newKey()
		set.Digests[pairs[public]] = set.Digests[public]
	}
	if set.Digests[layout.EncryptionConfig] = plaintext; !set.Plaintext {
		set.Digests[layout.EncryptionConfig] = "key1 " + plaintext
	}
	m.disk.NewKeys = &set
}

func (r *run) advanceKeys(m *machine, a action.AdvanceKeys) error {
	if !m.disk.HoldsKeys() || m.disk.Identity.Serial+1 != a.Next.Serial {
		return errors.New("this host does not have the key set that the stage follows from")
	}
	set, files := a.Next, maps.Clone(m.disk.Keys)
	set.Digests, m.disk.NewKeys = files, &set
	rotation := set.Rotation
	if rotation == nil {
		maps.DeleteFunc(files, func(path, _ string) bool { return strings.Contains(path, "/"+layout.NextKeys+"/") })
		return nil
	}
	// step moves one list of keys on, given the new key.
	step := func(path, key string) {
		others := slices.DeleteFunc(strings.Fields(files[path]), func(name string) bool { return name == key })
		switch rotation.Stage {
		case state.TrustStage:
			if !has(files[path], key) {
				files[path] = strings.Join(slices.Insert(others, 1, key), " ")
			}
		case state.SwitchStage:
			files[path] = strings.Join(slices.Insert(others, 0, key), " ")
		case state.DropStage:
			if files[path] = key; path == layout.EncryptionConfig && key != plaintext {
				files[path] += " " + plaintext
			}
		}
	}
	pair := func(public, private, next string) {
		if rotation.Stage == state.TrustStage {
			files[next] = r.newKey()
		}
		step(public, files[next])
		files[private] = first(files[public])
	}
	switch rotation.Kind {
	case state.RotateCA:
		for _, ca := range rotation.CAs {
			pair(ca.CertPath(), ca.KeyPath(), ca.Next().CertPath())
			files[ca.SignerPath()] = files[ca.KeyPath()]
		}
	case state.RotateAccountKey:
		pair(layout.AccountPublicKeys, layout.AccountKey, layout.NextAccountKey)
	case state.RotateEncryptionKey:
		if rotation.Key == "" {
			step(layout.EncryptionConfig, plaintext)
		} else {
			step(layout.EncryptionConfig, rotation.Key)
		}
	}
	return nil
}

func (r *run) enrol(m *machine, a action.Enrol) error {
	files, err := r.keysFrom(a.From)
	if err != nil {
		return err
	}
	keys := maps.Clone(m.disk.Keys) // processes keep the map that they started with
	for _, path := range a.Paths {
		if keys[path] = files[path]; files[path] != a.Identity.Digests[path] {
			return fmt.Errorf("the copy of %s is not the one that the cluster has on record", path)
		}
	}
	maps.DeleteFunc(keys, func(path, _ string) bool { return a.Identity.Digests[path] == "" })
	m.disk.Keys, m.disk.Identity, m.disk.NewKeys = keys, &a.Identity, nil
	return nil
}

// issue lets a process use a certificate that is renewed in place at once, beside the one that its connections have.
func (r *run) issue(m *machine, a action.Issue) error {
	old := maps.Clone(m.disk.Credentials)
	if err := r.certify(m, m.disk.Credentials, a.Certificates, a.Signer, a.Lifetime); err != nil || !a.InPlace {
		return err
	}
	for _, cert := range a.Certificates {
		renewed := m.disk.Credentials[cert.Path]
		if cert.Form == state.Pair {
			renewed.Serial = old[cert.Path].Serial // It keeps its key.
		}
		m.disk.Credentials[cert.Path] = renewed
		if p := m.processes[holderOf(cert.Path)]; p != nil && r.rotates {
			p.leaves = append(slices.Clip(p.leaves), renewed)
		}
	}
	return nil
}

func (r *run) certify(m *machine, into map[string]state.Credential, wanted []state.Certificate, signer netip.Addr, lifetime time.Duration) error {
	from := r.at(signer)
	for _, cert := range wanted {
		if !r.connected[from] || from.disk.Keys[cert.CA.KeyPath()] == "" {
			return fmt.Errorf("%s cannot sign", from)
		}
		end := r.now.Add(cmp.Or(cert.Lifetime, lifetime))
		issued := state.Credential{Certificate: cert, NotBefore: r.now, NotAfter: end, Issuer: from.disk.Keys[cert.CA.KeyPath()], Serial: m.disk.Identity.Serial}
		if cert.Form == state.Kubeconfig {
			issued.Trusts = from.disk.Keys[cert.CA.CertPath()]
		}
		into[cert.Path] = issued
	}
	return nil
}

// keysFrom returns the newest key set of a host, or for the zero address that of the backup which is being restored.
func (r *run) keysFrom(addr netip.Addr) (map[string]string, error) {
	if !addr.IsValid() {
		return r.source.identity.Digests, nil
	}
	from := r.at(addr)
	if !r.connected[from] {
		return nil, errNoConnection
	}
	if made := from.disk.NewKeys; made != nil && (from.disk.Identity == nil || from.disk.Identity.Serial < made.Serial) {
		return made.Digests, nil
	}
	return from.disk.Keys, nil
}

func (m *machine) demote(identity state.Identity) {
	disk := m.disk
	disk.Keys = map[string]string{layout.CACert: disk.Keys[layout.CACert]}
	maps.DeleteFunc(disk.Credentials, func(path string, _ state.Credential) bool { return strings.HasPrefix(path, layout.Kubernetes+"/") })
	disk.Identity, disk.Applied, disk.Membership, disk.Upgrade, disk.Queue = &identity, nil, nil, nil, nil
	clear(disk.Snapshots)
	disk.Scheduled = nil
}
