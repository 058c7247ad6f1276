package sim

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/op/rotate"
)

// ErrTrust is the promise of a rotation.
var ErrTrust = errors.New("whatever is signed or encrypted with a key, all others can check or read")

// rotationOdds says that one seed in so many rotates keys.
const rotationOdds = 12

// verifiers are the processes that check certificates from each CA.
var verifiers = map[state.CA][]string{
	state.ClusterCA:    {component.Kubelet, component.APIServer, component.ControllerManager, component.Scheduler},
	state.EtcdCA:       {component.Etcd, component.APIServer},
	state.FrontProxyCA: {component.APIServer, component.ControllerManager, component.Scheduler},
}

// holderOf returns the process that a certificate's path belongs to, or "".
func holderOf(path string) string {
	for word, name := range map[string]string{
		"/etcd/": component.Etcd, "/apiserver": component.APIServer, "/front-proxy-client": component.APIServer,
		"/controller-manager": component.ControllerManager, "/scheduler": component.Scheduler, layout.KubeletPKI: component.Kubelet,
	} {
		if strings.Contains(path, word) {
			return name
		}
	}
	return ""
}

// loadKeys is a process reading its keys and certificates at its start. A kubelet then
// gives its pods new files too.
func (w *world) loadKeys(m *machine, p *process) {
	if !w.rotates {
		return
	}
	p.keys, p.leaves = m.disk.Keys, nil
	for path, c := range m.disk.Credentials {
		if holderOf(path) == p.runner.Name {
			p.leaves = append(p.leaves, c)
		}
	}
	if p.runner.Name == component.Kubelet {
		m.podFiles = nil
	}
}

// members are the machines that the cluster still counts on.
func (w *world) members() []*machine {
	newest := w.newestMembership()
	return w.all(func(m *machine) bool {
		return !m.off && m.removal == notRemoved && !slices.ContainsFunc(newest.Nodes, func(n state.MembershipNode) bool { return n.Name == m.name && n.Removed })
	})
}

// useKeys has each API server write Secrets, and kubelets fetch files for their pods.
// Either may be served by the API server that is furthest behind.
func (w *world) useKeys(members []*machine) {
	for _, m := range members {
		if !w.healthy(m, component.APIServer) {
			continue
		}
		server := m.processes[component.APIServer].keys
		w.encryptedWith[first(server[layout.EncryptionConfig])] = true
		for _, other := range members {
			if other.podFiles == nil && other.runs(component.Kubelet) {
				other.podFiles = &podFiles{server[layout.CACert], server[layout.AccountKey]}
			}
		}
	}
}

// podFiles are the CAs and the signer of the token that a node's pods have.
type podFiles struct{ cas, signer string }

// checkTrust assumes that no process reads any file again before its next start.
func (w *world) checkTrust() {
	if !w.rotates {
		return
	}
	members := w.members()
	w.useKeys(members)
	inUse := map[string]map[string]bool{layout.EncryptionConfig: w.encryptedWith, layout.AccountPublicKeys: {}}
	for _, ca := range state.CAs() {
		inUse[ca.CertPath()] = map[string]bool{}
	}
	for _, m := range members {
		for _, p := range m.processes {
			if !p.running {
				continue
			}
			for _, leaf := range p.leaves {
				inUse[leaf.CA.CertPath()][leaf.Issuer] = true
			}
			if p.runner.Name == component.APIServer {
				inUse[layout.AccountPublicKeys][p.keys[layout.AccountKey]] = true
			}
		}
		if m.podFiles != nil && m.runs(component.Kubelet) {
			inUse[layout.AccountPublicKeys][m.podFiles.signer] = true
		}
	}
	expect := func(m *machine, who, path, file string) {
		for _, key := range slices.Sorted(maps.Keys(inUse[path])) {
			if !has(file, key) {
				w.breach(ErrTrust, "%s on %s has %q in %s, and %s is in use", who, m, file, path, key)
			}
		}
	}
	for _, m := range members {
		for _, ca := range state.CAs() {
			for _, name := range verifiers[ca] {
				if m.runs(name) {
					expect(m, name, ca.CertPath(), m.processes[name].keys[ca.CertPath()])
				}
			}
		}
		if m.runs(component.APIServer) {
			for _, path := range []string{layout.AccountPublicKeys, layout.EncryptionConfig} {
				expect(m, component.APIServer, path, m.processes[component.APIServer].keys[path])
			}
		}
		if m.podFiles != nil && m.runs(component.Kubelet) {
			expect(m, "a pod", layout.CACert, m.podFiles.cas)
		}
	}
}

func (r *run) awaitPodFiles(a action.AwaitPodFiles) error {
	for _, addr := range a.Hosts {
		m, newest := r.at(addr), r.at(addr).disk.Identity
		if !r.connected[m] {
			return errNoConnection
		}
		if f := m.podFiles; f == nil || f.cas != newest.Digests[layout.CACert] || f.signer != newest.Digests[layout.AccountKey] {
			return errNotYet
		}
	}
	return nil
}

func (r *run) rewriteSecrets(a action.RewriteSecrets) error {
	clear(r.encryptedWith)
	r.useKeys(r.members())
	if key := slices.Collect(maps.Keys(r.encryptedWith)); len(key) != 1 || key[0] != a.Key && (a.Key != "" || key[0] != plaintext) {
		return errors.New("etcd still has a Secret in its old form")
	}
	return nil
}

func (w *world) someRotation() *rotate.Request {
	request := &rotate.Request{Kind: pick(w, state.RotateCerts, state.RotateCA, state.RotateCA, state.RotateAccountKey, state.RotateEncryptionKey), Pods: pick(w, "", rotate.KeepPods, rotate.RestartPods)}
	if request.Kind == state.RotateCA {
		request.CAs = pick(w, state.CAs(), state.CAs(), state.CAs()[:1], state.CAs()[1:2], state.CAs()[2:])
	}
	return request
}

// rotateKeys is a rotate command, and may turn encryption on or off instead.
func (w *world) rotateKeys() {
	c := w.newCommand()
	c.rotate = w.someRotation()
	if w.oneIn(6) {
		w.file.plaintext, c.rotate = !w.file.plaintext, nil
	}
	w.tell("> rotate %+v, Secrets in plain: %v, outage allowed: %v", c.rotate, w.file.plaintext, c.options.Allow.Outage)
	before := w.newestKeys()
	if w.perform(c) == nil && c.rotate != nil && before.Rotation == nil && w.newestKeys().Rotation == nil {
		w.checkReplaced(*c.rotate, before)
	}
	w.noteRemovals()
}

func (w *world) newestKeys() (newest state.KeySet) {
	for _, m := range w.members() {
		if id := m.disk.Identity; id != nil && id.ControlPlane && id.Serial >= newest.Serial {
			newest = id.KeySet
		}
	}
	return newest
}

// checkReplaced expects no running process to accept or hold what was rotated.
func (w *world) checkReplaced(asked rotate.Request, before state.KeySet) {
	readers := map[string][]string{}
	for _, ca := range asked.CAs {
		readers[ca.CertPath()] = verifiers[ca]
	}
	switch asked.Kind {
	case state.RotateAccountKey:
		readers[layout.AccountPublicKeys] = []string{component.APIServer}
	case state.RotateEncryptionKey:
		readers[layout.EncryptionConfig] = []string{component.APIServer}
	}
	for _, m := range w.members() {
		for name, p := range m.processes {
			for path, names := range readers {
				if old := first(before.Digests[path]); p.running && slices.Contains(names, name) && old != plaintext && has(p.keys[path], old) {
					w.breach(ErrTruth, "%s on %s still accepts %s", name, m, old)
				}
			}
			if p.running && asked.Kind == state.RotateCerts && slices.ContainsFunc(p.leaves, func(c state.Credential) bool { return c.Serial <= before.Serial }) {
				w.breach(ErrTruth, "%s on %s runs with an old certificate", name, m)
			}
		}
	}
}

// finishRotation is the operator's answer to a rotation that waits for one.
func (w *world) finishRotation() error {
	open := w.newestKeys().Rotation
	if open == nil {
		return nil
	}
	w.tell("> rotate %s, keeping the pods", open.Kind)
	err := w.perform(&command{options: permissive(), rotate: &rotate.Request{Kind: open.Kind, CAs: open.CAs, Pods: rotate.KeepPods}})
	return errors.Join(err, errors.New("no apply has followed the rotation"))
}

// applyRecordedEncryption follows the advice to repair the cluster before encryption is turned on or off.
func (w *world) applyRecordedEncryption() {
	wanted := w.file.plaintext
	w.file.plaintext = w.newestKeys().Plaintext
	w.tell("> apply, with Secrets in plain: %v", w.file.plaintext)
	_ = w.perform(&command{options: permissive()}) // The next command shows what is left.
	w.file.plaintext = wanted
}
