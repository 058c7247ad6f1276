package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Quorum is how many of etcd's voters serve.
type Quorum struct {
	Voters  int `json:"voters"`
	Serving int `json:"serving"`
	// Margin is how many more can fail. It is negative without a quorum.
	Margin int `json:"margin"`
}

func (v *Snapshot) quorum() *Quorum {
	if !v.bootstrapped {
		return nil
	}
	voters, serving := len(v.voters()), v.servingWithout(nil).members
	// The gate's count leaves out hosts that restart anything, or cannot be asked. A member that serves proves a majority.
	if v.etcdServes() {
		serving = max(serving, majority(voters))
	}
	return &Quorum{voters, serving, serving - majority(voters)}
}

// tally counts what serves on the voters' hosts. What is unknown counts as down.
type tally struct {
	members, servers int
	// down has a line for each host that is not fully serving.
	down string
}

// servingWithout leaves one host out of the count.
func (v *Snapshot) servingWithout(self *Host) tally {
	var t tally
	var down strings.Builder
	for _, m := range v.voters() {
		switch h := v.hostOf(m); {
		case h == nil:
			fmt.Fprintf(&down, "\n  %s (%s) is an etcd member that the file does not list", m.Name, m.Address)
		case h == self:
		case h.facts == nil:
			fmt.Fprintf(&down, "\n  %s cannot be reached: %v", h.Name, h.cause)
		case !v.steady(h, component.Etcd):
			fmt.Fprintf(&down, "\n  etcd on %s is not serving", h.Name)
		case !v.steady(h, component.APIServer):
			fmt.Fprintf(&down, "\n  the API server on %s is not serving", h.Name)
			t.members++
		default:
			t.members++
			t.servers++
		}
	}
	t.down = down.String()
	return t
}

// steady says that a process serves and is not about to stop, at the hands of
// this run or of one that was killed.
func (v *Snapshot) steady(h *Host, process string) bool {
	told := v.underWay[h.Name].Stage == state.Acting || v.underWay[h.Name].Stage == state.Watching && h.facts != nil && h.facts.BootID == v.underWay[h.Name].BootID
	return h.serves(process) && !told && v.isCurrent(h) && h.facts.Swapping == nil && !v.disrupted[h.IP()] && !v.busy[Key{h.Name, process}]
}

// judge lets a disruptive step go ahead if the rest of the control plane keeps
// serving, or if it cannot and the operator has allowed the outage.
func judge(v *View, step Step) (Step, *Refusal) {
	if refusal := cmp.Or(behindQueue(v, step), behindLostHost(v, step)); refusal != nil {
		return step, refusal
	}
	return judgeAllowing(v, step, v.policy.Allow.Outage || v.policy.Revives)
}

func judgeAllowing(v *View, step Step, outage bool) (Step, *Refusal) {
	self := v.hostAt(step)
	if self == nil || !v.isVoter(self) && step.Disruption.class != ClassJoin {
		return step, nil
	}
	voters, rest := len(v.voters()), v.servingWithout(self)
	reason := func(what, loss string) string { return fmt.Sprintf("cannot %s: %s%s", what, loss, rest.down) }
	refuse := func(what, loss string) (Step, *Refusal) { return step, new(v.bringBack(step.Node, reason(what, loss))) }
	serving := func(of int) string { return fmt.Sprintf("it would leave %d of %d members serving", rest.members, of) }

	stopsServer := step.Disruption.stops[component.APIServer] || step.Disruption.stops[component.Etcd] && step.Disruption.class != ClassPause
	var loss string
	switch {
	case step.Disruption.class == ClassJoin:
		// etcd itself admits no member while another is down.
		if rest.members < voters {
			return refuse("add "+step.Node+" to etcd", "not all its members are serving")
		}
		return step, nil
	case step.Disruption.leaves && voters == 1:
		return step, &Refusal{CodeQuorumAtRisk, step.Node, reason("take "+step.Node+" out of the control plane", "it is etcd's only member"),
			"Add another control-plane node first. To give the cluster up: slipway destroy " + v.goal.Cluster.Name}
	case step.Disruption.leaves && rest.members < majority(voters-1):
		return refuse("take "+step.Node+" out of etcd", serving(voters-1))
	case step.Disruption.leaves && rest.servers == 0 && self.serves(component.APIServer):
		return refuse("take "+step.Node+" out of the control plane", "it would leave no API server serving")
	// If another member serves with too few of the rest, this one is part of the
	// quorum, whatever its own health check said.
	case step.Disruption.stops[component.Etcd] && rest.members < majority(voters) && (self.serves(component.Etcd) || rest.members > 0):
		loss = serving(voters)
	case stopsServer && rest.servers == 0 && self.serves(component.APIServer):
		loss = "it would leave no API server serving"
	default:
		return step, nil
	}
	what := fmt.Sprintf("%s %s on %s", step.Disruption.verb(), strings.Join(step.Components(), " and "), step.Node)
	switch othersDown := rest.members < voters-1 || stopsServer && rest.down != ""; {
	case othersDown:
		return refuse(what, loss)
	case !outage:
		return step, &Refusal{CodeNeedsOutage, step.Node, reason(what, loss), "With fewer than three control-plane nodes this is an outage of the API. To accept it: --allow outage"}
	}
	step.Impact = Outage
	return step, nil
}
