package sim

import (
	"errors"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// transaction is a host's journal. Once started it goes on without the run that began it.
type transaction struct {
	old, next side
	mayRevert bool
	licence   licence

	started, reverting bool
	phase              phase
}

type phase int

const (
	toStop phase = iota
	toStart
	toProve
)

// side has nil for a file, and the zero value for a certificate, that is not there.
type side struct {
	targets     []agentapi.RestartTarget
	files       map[string]*content
	credentials map[string]state.Credential
}

func (r *run) beginRestart(t *task, a action.Restart) error {
	m := t.host
	if m.transaction != nil {
		return errors.New("another restart has not finished on this host")
	}
	s := &transaction{
		old:       side{nil, map[string]*content{}, map[string]state.Credential{}},
		next:      side{slices.Clone(a.Targets), map[string]*content{}, map[string]state.Credential{}},
		mayRevert: a.Revert, licence: t.licence,
	}
	if err := r.certify(m, s.next.credentials, a.Certificates, a.Signer, a.Lifetime); err != nil {
		return err
	}
	for path := range s.next.credentials {
		s.old.credentials[path] = m.disk.Credentials[path]
	}
	for _, ref := range a.Files {
		s.old.files[ref.Path], s.next.files[ref.Path] = m.files[ref.Path], r.content(ref)
	}
	for i, target := range a.Targets {
		name := target.Runner.Name
		p, path := m.processes[name], definitions[name]
		if p == nil {
			return errors.New(name + " is not installed")
		}
		if target.AsIs {
			s.next.targets[i].Runner = p.runner
		}
		old := agentapi.RestartTarget{Runner: p.runner, Goal: state.Goal{Fingerprint: r.inspect(m, name).Fingerprint}}
		for _, path := range target.Stays {
			old, s.old.files[path] = target, s.next.files[path]
		}
		s.old.targets = append(s.old.targets, old)
		if s.next.files[path] == nil {
			if m.files[path] == nil {
				return errors.New(path + " has disappeared")
			}
			s.old.files[path], s.next.files[path] = m.files[path], m.files[path]
		}
		r.checkPoison(t, name, s.next.files[path], a.Revert)
	}
	m.makeDirs(a.Dirs)
	m.transaction = s
	return nil
}

func (s *transaction) side() side {
	if s.reverting {
		return s.old
	}
	return s.next
}

func (m *machine) put(s side) {
	for path, c := range s.files {
		if m.files[path] = c; c == nil {
			delete(m.files, path)
		}
	}
	for path, c := range s.credentials {
		if m.disk.Credentials[path] = c; c.Path == "" {
			delete(m.disk.Credentials, path)
		}
	}
	for _, target := range s.targets {
		m.declare(target.Runner)
	}
}

// advanceRestart says whether the restart could move. One that is overdue waits no longer.
func (w *world) advanceRestart(m *machine, overdue bool) bool {
	s := m.transaction
	switch s.phase {
	case toStop:
		w.tell("    %s: the swap stops its processes", m)
		for _, target := range s.side().targets {
			if m.stop(target.Runner.Name); target.Runner.Pod {
				delete(m.files, definitions[target.Runner.Name])
			}
		}
		s.phase = toStart
	case toStart:
		m.put(s.side())
		for _, target := range s.side().targets {
			m.processes[target.Runner.Name].enabled = !target.Runner.Pod
		}
		s.phase = toProve
	case toProve:
		err := w.prove(m, s.side())
		switch {
		case errors.Is(err, errNotYet) && !overdue:
			return false
		case err != nil && s.mayRevert && !s.reverting:
			w.tell("    %s: the swap reverts: %v", m, err)
			s.reverting, s.phase = true, toStop
		default:
			m.transaction, m.restartFailed = nil, err != nil || s.reverting
		}
	}
	return true
}

func (w *world) prove(m *machine, s side) error {
	var waiting error
	for _, target := range s.targets {
		err := w.awaitHealthy(m, target.Runner.Name, target.Goal)
		if node := w.api.nodes[target.Node]; err == nil && target.Node != "" && (node == nil || !node.Ready || !w.serving()) {
			err = errNotYet
		}
		if errors.Is(err, errNotYet) {
			waiting = err
		} else if err != nil {
			return err
		}
	}
	return waiting
}

func (m *machine) recoverRestart() {
	if s := m.transaction; s != nil {
		s.reverting = s.mayRevert
		m.put(s.side())
		m.transaction, m.restartFailed = nil, s.reverting
	}
}
