package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// This file says why a host cannot be observed, and what cures that. Only a host that is silent
// for no known reason may be lost, so no other gets advice that gives up a node or its data.

// AccessCode names the way in which a connection to a host failed. It is "" for any other error.
func AccessCode(err error) Code {
	switch {
	case errors.Is(err, wire.ErrJumpHost):
		return CodeJumpHostFailed
	case errors.Is(err, wire.ErrPortClosed):
		return CodePortClosed
	case errors.Is(err, wire.ErrUnreachable), errors.Is(err, wire.ErrConnectionLost):
		return CodeUnreachable
	case errors.Is(err, wire.ErrHostKey):
		return CodeHostKeyUntrusted
	case errors.Is(err, wire.ErrSudo):
		return CodeSudoFailed
	case errors.Is(err, wire.ErrLogin):
		return CodeLoginFailed
	}
	return ""
}

// absence says why a host has no facts.
func (v *Snapshot) absence(h *Host) Code {
	_, contacted := v.Observed.Hosts[h.IP()]
	switch code := AccessCode(h.cause); {
	case h.unrecorded != nil:
		return CodeRecordDamaged
	case (code == CodeUnreachable || code == CodePortClosed) && v.rebooting(h):
		return CodeRebooting
	case code != "":
		return code
	case !contacted:
		return CodeUnreachable
	}
	return CodeAgentFailed
}

// rebooting says that the queue may have taken a host down, and that its time to come back has not run out.
func (v *Snapshot) rebooting(h *Host) bool {
	e := v.underWay[h.Name]
	told := e.Stage == state.Acting || e.Stage == state.Watching
	return told && v.Clock().Sub(e.Since) < v.repairStep(&e).Watch.Duration
}

// recoverable returns one of the hosts for which waiting, or correcting the way to it, is the cure, or nil.
func (v *Snapshot) recoverable(hosts ...*Host) *Host {
	i := slices.IndexFunc(hosts, func(h *Host) bool {
		return h != nil && h.facts == nil && h.unrecorded == nil && v.absence(h) != CodeUnreachable
	})
	if i < 0 {
		return nil
	}
	return hosts[i]
}

// unlessRecoverable gives a refusal that is due to absent hosts the remedy of one that is curable, if there is one.
// Unless the refusal is about another node, it also gets that host's name and code.
func (v *Snapshot) unlessRecoverable(r Refusal, hosts ...*Host) Refusal {
	h := v.recoverable(hosts...)
	if h == nil {
		return r
	}
	code := v.absence(h)
	if r.Node == "" || r.Node == h.Name {
		r.Code, r.Node = code, h.Name
	}
	if r.Remedy = code.Remedy(h.Name); code == CodeRebooting {
		r.Remedy = fmt.Sprintf("The %s of %s is under way. %s", v.underWay[h.Name].Kind, h.Name, r.Remedy)
	}
	return r
}

// notReady says that the cluster, too, has lost touch with a host.
func (v *Snapshot) notReady(h *Host) bool {
	api := v.Observed.API.Get()
	if api == nil {
		return false
	}
	node, registered := api.Nodes[h.Name]
	return registered && !node.Ready
}

// skipped is the note about a host that cannot be observed.
func (v *Snapshot) skipped(h *Host, leftOut bool) Note {
	code := v.absence(h)
	note := Note{Code: code, Node: h.Name, LeftOut: leftOut, Remedy: code.Remedy(h.Name), Message: fmt.Sprintf("%s is skipped: %v", h.Name, h.cause)}
	switch code {
	case CodeRebooting:
		note.Message = fmt.Sprintf("%s is skipped, since its %s is under way", h.Name, v.underWay[h.Name].Kind)
	case CodeUnreachable:
		note.Message = fmt.Sprintf("%s is skipped, since it is unreachable: %v", h.Name, h.cause)
		if v.notReady(h) {
			note.Remedy += ". If it is lost for good: slipway remove " + h.Name
		}
	case CodePortClosed, CodeJumpHostFailed, CodeAgentFailed:
	case CodeRecordDamaged:
		if !v.canRebuild(h) {
			note.Remedy = "Bring back a control-plane host with its records, or put host.json back"
		}
		return note
	default:
		return note // the error has its own advice, which is more exact
	}
	note.Message += "\n  " + note.Remedy
	return note
}
