package serve_test

import (
	"errors"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// pageState is something that happens to a healthy cluster, and what the page must then say.
type pageState struct {
	name string
	// hosts is 4 if it is zero, and file has further lines of the cluster file.
	hosts int
	file  string
	// before happens before serve starts, and after once it has taken its first look, at midnight.
	before, after func(*cluster)
	verdict       string
	// shown has texts by the CSS selector of their element.
	shown map[string][]string
	// detail is a raw cause, which is shown only on request.
	detail string
	// warning is the banner of a page that is out of date, and calm says that nothing is red or amber.
	warning string
	calm    bool
}

const (
	midnight     = "2000-01-01 00:00:00 UTC"
	closedWindow = `maintenanceWindows: [{name: noon, start: "12:00", duration: 1h}]`
)

func (c *cluster) putQueue(q state.Queue) {
	q.Serial = time.Now().UnixMilli()
	for _, node := range controlPlane {
		c.Edit(node, func(h *state.Host) { h.Queue = &q })
	}
}

// begin records that a node has reached a stage, as another workstation would.
func (c *cluster) begin(e state.QueueEntry) {
	e.Since, e.BootID, e.Round = time.Now(), "before", "round"
	c.putQueue(state.Queue{Entries: []state.QueueEntry{e}})
}

func (c *cluster) switchOff(node string) {
	c.SetReachable(node, false)
	c.SetNotReady(node)
}

func rebootW1(c *cluster) {
	c.begin(state.QueueEntry{Node: "w1", Kind: state.Reboot, Stage: state.Watching})
	c.switchOff("w1")
}

var pageStates = []pageState{
	{name: "healthy", verdict: "healthy", calm: true, shown: map[string][]string{"#nodes": {"4 Ready"}}},
	{
		name: "a worker loses power", verdict: "needs attention", detail: "unreachable",
		after: func(c *cluster) { c.CutPower("w1"); c.SetNotReady("w1"); c.pass(5 * time.Minute) },
		shown: map[string][]string{"#row-w1": {"down"}, "#outage-w1": {"w1 is down.", "since " + midnight, "minutes ago", "Check its power", "slipway remove w1"}},
	},
	{
		name: "down for longer than a login lasts", verdict: "needs attention",
		after: func(c *cluster) { c.switchOff("w1"); c.pass(32 * time.Minute) },
		shown: map[string][]string{"#outage-w1": {"since " + midnight}},
	},
	{
		name: "down before serve began", verdict: "needs attention",
		before: func(c *cluster) { c.switchOff("w1"); c.SetReachable("cp3", false); c.pass(3 * time.Hour) },
		shown: map[string][]string{
			"#outage-w1":  {"since " + midnight + " (3 hours ago)"},
			"#outage-cp3": {"since 2000-01-01 03:00:00 UTC or earlier", "still counts it as Ready", "etcd can lose one member fewer"},
		},
	},
	{
		name: "a login is refused", verdict: "needs attention", detail: "the key was refused, says (secret)",
		before: func(c *cluster) { c.refuseLogin("w1", errors.New("the key was refused, says "+secret)) },
		shown:  map[string][]string{"#row-w1": {"login refused"}, "#outage-w1": {"The login to w1 is refused.", "Check the SSH user and key"}},
	},
	{
		name: "a jump host is dead", verdict: "needs attention",
		before: func(c *cluster) { c.refuseLogin("w1", errors.Join(agentapi.ErrUnreachable, agentapi.ErrJumpHost)) },
		shown:  map[string][]string{"#row-w1": {"out of sight"}, "#outage-w1": {"The jump host of w1 cannot be used.", "Bring the jump host back"}},
	},
	{
		name: "a host does not report", verdict: "needs attention", detail: "input/output error",
		after: func(c *cluster) { c.fail("w1 "+agentapi.Observe.Name, errors.New("input/output error")) },
		shown: map[string][]string{"#row-w1": {"unreadable"}, "#outage-w1": {"w1 does not report its state.", "slipway ssh w1"}},
	},
	{
		name: "a worker reboots", verdict: "rebooting", calm: true, detail: "unreachable", after: rebootW1,
		shown: map[string][]string{"#row-w1": {"rebooting"}, "#outage-w1": {"w1 is rebooting.", midnight}},
	},
	{
		name: "a control-plane host reboots", verdict: "rebooting", calm: true, detail: "unreachable",
		after: func(c *cluster) {
			c.begin(state.QueueEntry{Node: "cp3", Kind: state.Reboot, Stage: state.Watching})
			c.switchOff("cp3")
		},
		shown: map[string][]string{"#row-cp3": {"rebooting"}, "#etcd": {"2 of 3 voters"}},
	},
	{
		name: "a rebooted worker starts", verdict: "rebooting", calm: true,
		after: func(c *cluster) {
			rebootW1(c)
			c.kill("w1", component.Kubelet)
			c.SetReachable("w1", true)
		},
		shown: map[string][]string{"#row-w1": {"rebooting", "not up yet"}},
	},
	{
		name: "a repair reboots", verdict: "rebooting", calm: true, detail: "unreachable",
		after: func(c *cluster) {
			c.begin(state.QueueEntry{Node: "w1", Kind: state.Repair, Step: 1, Stage: state.Watching})
			c.switchOff("w1")
		},
		shown: map[string][]string{"#row-w1": {"rebooting"}},
	},
	{
		name: "a repair restarts the kubelet", verdict: "repairing", calm: true,
		after: func(c *cluster) {
			c.begin(state.QueueEntry{Node: "w1", Kind: state.Repair, Stage: state.Watching})
			c.SetNotReady("w1")
		},
		shown: map[string][]string{"#row-w1": {"repairing"}},
	},
	{
		name: "serve repairs a dead host", file: "repair: {steps: [{name: power, command: [./cycle], watch: 20m}]}", verdict: "needs attention",
		after: func(c *cluster) {
			c.begin(state.QueueEntry{Node: "w1", Kind: state.Repair, Automatic: true, Stage: state.Watching})
			c.switchOff("w1")
		},
		shown: map[string][]string{"#outage-w1": {"w1 is down.", "A repair is under way."}},
	},
	{
		name: "a host dies during another's reboot", verdict: "needs attention",
		after: func(c *cluster) { rebootW1(c); c.switchOff("cp3") },
		shown: map[string][]string{"#notes li": {"cp3 is down."}, "#row-w1": {"rebooting"}},
	},
	{
		name: "a node fails during another's reboot", verdict: "needs attention",
		after: func(c *cluster) { rebootW1(c); c.SetNotReady("cp3") },
		shown: map[string][]string{"#row-cp3": {"not Ready"}, "#row-w1": {"rebooting"}},
	},
	{
		name: "a failed queue", file: "reboot: {timeout: 1m}", verdict: "needs attention", detail: "not healthy after 1m0s",
		after: func(c *cluster) { rebootW1(c); c.pass(2 * time.Minute) },
		shown: map[string][]string{"#outage-w1": {"w1 is down.", "Its reboot has failed."}, "#entry-w1": {"failed", "slipway queue cancel w1"}},
	},
	{
		name: "a paused queue", verdict: "healthy",
		after: func(c *cluster) {
			c.putQueue(state.Queue{PausedBy: "ann", Entries: []state.QueueEntry{{Node: "w1", Kind: state.Reboot, Stage: state.Queued}}})
		},
		shown: map[string][]string{"#paused": {"paused", "by ann", "slipway queue resume"}, "#entry-w1": {"queued"}, "#row-w1": {"Ready"}},
	},
	{
		name: "drift", file: closedWindow, verdict: "needs attention",
		after: func(c *cluster) { c.drift("w1", component.Kubelet) },
		shown: map[string][]string{"#row-w1": {"≠ drift"}},
	},
	{
		name: "a certificate near its end", verdict: "needs attention",
		after: func(c *cluster) {
			c.lock() // or else serve would renew it
			c.Edit("cp2", func(h *state.Host) {
				const path = "/etc/kubernetes/pki/apiserver.crt"
				ending := h.Credentials[path]
				ending.NotAfter = time.Now().Add(80 * time.Hour)
				h.Credentials[path] = ending
			})
		},
		shown: map[string][]string{"#certificates li": {"apiserver.crt on", "cp2", "ends in 3 days", "2000-01-04"}},
	},
	{
		name: "no control plane", verdict: "cannot be read", warning: "slipway serve cannot read the cluster. What follows is from " + midnight,
		after: func(c *cluster) { c.setReachable(controlPlane, false) },
		shown: map[string][]string{"#notes": {"no control-plane host answers"}},
	},
	{
		name: "no control plane from the start", verdict: "cannot be read", warning: "slipway serve cannot read the cluster.",
		before: func(c *cluster) { c.setReachable(controlPlane, false) },
		shown:  map[string][]string{"#notes": {"no control-plane host answers"}},
	},
	{
		name: "a stuck loop", verdict: "stuck", warning: "slipway serve is stuck. What follows is from " + midnight,
		after: func(c *cluster) { c.hang(agentapi.History.Name); c.pass(4 * time.Minute) },
		shown: map[string][]string{"#notes": {"restart it", "no progress for 5 minutes"}},
	},
}

// reach runs serve until it has seen the state, and then hands it to check.
func (s pageState) reach(t *testing.T, check func(*instance)) {
	inClusterOf(t, max(s.hosts, len(allNodes)), s.file, func(c *cluster) {
		if s.before != nil {
			s.before(c)
		}
		serving := c.serve(interval)
		if c.pass(0); s.after != nil {
			s.after(c)
		}
		c.pass(interval)
		check(serving)
	})
}

func TestThePageNamesEachState(t *testing.T) {
	for _, s := range pageStates {
		t.Run(s.name, func(t *testing.T) {
			s.reach(t, func(serving *instance) {
				serving.wantShown("/", ">"+s.verdict+"</span>", s.detail, s.warning)
				serving.wantNotShown("/", secret)
				for _, texts := range s.shown {
					serving.wantShown("/", texts...)
				}
			})
		})
	}
}
