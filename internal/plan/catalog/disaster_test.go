package catalog_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// accessErrors are the ways in which a story's "refuse KIND HOST..." has logins fail.
var accessErrors = map[string]error{
	"key":      accessError{"the server accepted no key\nCheck ssh.user and ssh.identityFile", agentapi.ErrLogin},
	"host-key": accessError{"the host key has changed\nCorrect known_hosts", errors.Join(agentapi.ErrLogin, agentapi.ErrHostKey)},
	"sudo":     accessError{"ops cannot run sudo\nSet ssh.sudoPassword", agentapi.ErrSudo},
	"port":     accessError{"connection refused", errors.Join(agentapi.ErrLogin, agentapi.ErrUnreachable, agentapi.ErrPortClosed)},
	"jump":     accessError{"jump host gate: no answer", errors.Join(agentapi.ErrLogin, agentapi.ErrUnreachable, agentapi.ErrJumpHost)},
	"agent":    errors.New("upload the helper: no space left on device"),
}

// befall carries out a transcript's commands, and a few more, joined by semicolons.
func (w *world) befall(story string) {
	for command := range strings.SplitSeq(story, ";") {
		switch words := strings.Fields(command); words[0] {
		case "refuse": // KIND HOST...
			for _, name := range words[2:] {
				w.down[address(name)], w.refusing[address(name)] = true, accessErrors[words[1]]
			}
		case "no-quorum": // HOST...: what they run notices it
			w.do("unhealthy etcd " + strings.Join(words[1:], " "))
			w.do("unhealthy kube-apiserver " + strings.Join(words[1:], " "))
		case "rebooting": // HOST: the queue has taken it down
			w.do("reboot " + words[1] + " --allow-outage")
			for turn := 0; !w.down[address(words[1])]; turn++ {
				if out := w.do("turns 1 --lose=" + words[1]); turn == 10 {
					w.t.Fatalf("it does not go down: %q", out)
				}
			}
		case "no-manifest": // HOST POD
			delete(w.host(words[1]).Files, layout.Manifest(words[2]))
			w.do(fmt.Sprintf("facts %s {processes: {%s: {running: false, healthy: false, problem: the kubelet has not started it}}}", words[1], words[2]))
		case "cordon": // HOST by-hand|by-slipway
			node := w.state.API.Get().Nodes[words[1]]
			node.Cordoned, node.CordonedByOther, node.CordonedBySlipway = true, words[2] == "by-hand", words[2] == "by-slipway"
			w.state.API.Get().Nodes[words[1]] = node
		default:
			w.do(command)
		}
	}
}

// answer is all that a command says.
type answer struct {
	text  string
	codes []plan.Code
}

func (a *answer) add(notes []plan.Note, refusals []plan.Refusal) {
	checkAdvice(notes, refusals)
	for _, n := range notes {
		a.text, a.codes = a.text+n.Message+"\n"+n.WithRemedy().Remedy+"\n", append(a.codes, n.Code)
	}
	for _, r := range refusals {
		a.text, a.codes = a.text+r.Reason+"\n"+r.Remedy+"\n", append(a.codes, r.Code)
	}
}

func TestAdviceInDisasters(t *testing.T) {
	const (
		one, two, three = "running cp1 w1;", "running cp1 cp2 w1;", "running cp1 cp2 cp3 w1 w2;"
		etcdEdit        = ";set {components: {etcd: {args: {snapshot-count: '7000'}}}}"
		kubeletEdit     = ";set {components: {kubelet: {args: {v: '3'}}}}"
		upgrade         = ";bundle 1.34.4; set {kubernetes: v1.34.4}"
		wait            = "Wait for it. If no command is working on the queue: slipway queue resume"
	)
	// A command that destroys something, or makes a cluster, may be named only where the table has it.
	drastic := regexp.MustCompile(`slipway (recover|restore|remove|destroy)|set up a new|out of the file`)
	for name, c := range map[string]struct {
		story string
		code  plan.Code
		// says must be in what each command shows to a person.
		says string
		// may are the drastic commands that are in order.
		may string
		// repairs is the step with which plan and apply answer, where they have nothing to advise.
		repairs string
	}{
		"all control planes wiped":      {story: three + "wipe cp1 cp2 cp3", code: plan.CodeControlPlaneLost, says: "slipway restore --from BACKUP", may: "restore destroy"},
		"two wiped, one unreachable":    {story: three + "wipe cp1 cp2; unreachable cp3", code: plan.CodeControlPlaneLost, says: "Bring back cp3, which may have the data. If that is lost for good: slipway restore --from BACKUP --identity KEY --lost cp3", may: "restore"},
		"two wiped, one with a key":     {story: three + "wipe cp1 cp2; refuse key cp3", code: plan.CodeLoginFailed, says: "Correct the login"},
		"all control planes silent":     {story: three + "unreachable cp1 cp2 cp3", code: plan.CodeUnreachable, says: "power and network"},
		"a wrong user":                  {story: three + "refuse key cp1 cp2 cp3 w1 w2", code: plan.CodeLoginFailed, says: "Correct the login: ssh.user"},
		"a wrong user on a worker":      {story: three + "refuse key w1; not-ready w1", code: plan.CodeLoginFailed, says: "ssh.user"},
		"a wrong key on a majority":     {story: three + "refuse key cp1 cp2", code: plan.CodeLoginFailed, says: "Correct the login"},
		"a wrong key, and one dead":     {story: three + "unreachable cp1; refuse key cp2; no-quorum cp3", code: plan.CodeLoginFailed, says: "Correct the login"},
		"a wrong key, and an edit":      {story: three + "refuse key cp3" + etcdEdit, code: plan.CodeLoginFailed, says: "Correct the login"},
		"changed host keys":             {story: three + "refuse host-key cp1 cp2 cp3", code: plan.CodeHostKeyUntrusted, says: "correct known_hosts"},
		"sudo refused":                  {story: three + "refuse sudo cp1 cp2 cp3 w1 w2", code: plan.CodeSudoFailed, says: "Let the user run sudo"},
		"closed ports":                  {story: three + "refuse port cp1 cp2; no-quorum cp3", code: plan.CodePortClosed, says: "check ssh.port"},
		"a dead jump host":              {story: three + "refuse jump cp1 cp2 cp3 w1 w2", code: plan.CodeJumpHostFailed, says: "Bring the jump host back"},
		"agents that do not start":      {story: three + "refuse agent cp1 cp2", code: plan.CodeAgentFailed, says: "slipway ssh cp1"},
		"timeouts while etcd serves":    {story: three + "unreachable cp1 cp2", code: plan.CodeNoMajority, says: "etcd still has its quorum"},
		"a dead worker":                 {story: three + "dead w1", code: plan.CodeUnreachable, says: "If it is lost for good: slipway remove w1", may: "remove"},
		"a silent worker that is Ready": {story: three + "unreachable w1", code: plan.CodeUnreachable, says: "w1 is skipped, since it is unreachable"},

		"a wrong key, and a worker's edit": {story: three + "refuse key w1; not-ready w1" + kubeletEdit, code: plan.CodeLoginFailed, says: "ssh.user"},
		"a wrong key, and an upgrade":      {story: three + "refuse key cp3" + upgrade, code: plan.CodeLoginFailed, says: "ssh.user"},
		"a reboot, and an upgrade":         {story: three + "rebooting cp3; not-ready cp3" + upgrade, code: plan.CodeRebooting, says: wait},
		"a worker reboots, and an upgrade": {story: three + "rebooting w1; not-ready w1" + upgrade, code: plan.CodeRebooting, says: wait},
		"a wrong key, and a new member":    {story: three + "refuse key cp3; nodes cp1 cp2 cp3 cp4 w1 w2", code: plan.CodeLoginFailed, says: "ssh.user"},

		"a worker reboots":                {story: three + "rebooting w1; not-ready w1", code: plan.CodeRebooting, says: wait},
		"a worker reboots, and an edit":   {story: three + "rebooting w1; not-ready w1" + kubeletEdit, code: plan.CodeRebooting, says: wait},
		"one of two reboots":              {story: two + "rebooting cp2; no-quorum cp1", code: plan.CodeRebooting, says: "The reboot of cp2 is under way. " + wait},
		"one of two boots, without sshd":  {story: two + "rebooting cp2; refuse port cp2; no-quorum cp1", code: plan.CodeRebooting, says: wait},
		"one of two never comes back":     {story: two + "rebooting cp2; no-quorum cp1; days 1", code: plan.CodeQuorumLost, says: "slipway recover --from cp1 --lost cp2", may: "recover"},
		"the only control plane reboots":  {story: one + "rebooting cp1", code: plan.CodeUnreachable, says: "If a reboot is under way, wait for it"},
		"the only host reboots":           {story: "running cp1; rebooting cp1", code: plan.CodeUnreachable, says: "If a reboot is under way, wait for it"},
		"a wipe beside a wrong key":       {story: three + "wipe cp1; refuse key cp2; no-quorum cp3", code: plan.CodeLoginFailed, says: "Correct the login"},
		"quorum lost":                     {story: three + "unreachable cp1 cp2; no-quorum cp3", code: plan.CodeQuorumLost, says: "slipway recover --from cp3 --lost cp1,cp2", may: "recover"},
		"quorum lost, with a new version": {story: three + "unreachable cp1 cp2; no-quorum cp3; bundle 1.34.4; set {kubernetes: v1.34.4}", code: plan.CodeQuorumLost, says: "slipway recover --from cp3", may: "recover"},
		"quorum lost to two wipes":        {story: three + "wipe cp1 cp2; no-quorum cp3", code: plan.CodeQuorumLost, says: "slipway recover --from cp3", may: "recover"},
		"quorum lost to a wipe and death": {story: three + "wipe cp1; unreachable cp2; no-quorum cp3", code: plan.CodeQuorumLost, says: "or bring back cp2. Otherwise: slipway recover --from cp3 --lost cp2", may: "recover"},
		"quorum lost, with no data left":  {story: three + "unreachable cp1 cp2; no-quorum cp3; facts cp3 {etcdData: false}", code: plan.CodeQuorumLost, says: "slipway restore --from BACKUP --identity KEY --lost cp1,cp2", may: "restore"},

		"members that are only stopped": {story: three + "no-manifest cp1 etcd; no-manifest cp2 etcd; no-quorum cp1 cp2 cp3", code: plan.CodeEtcdUnavailable, says: "slipway apply starts what is down", repairs: "etcd.yaml is missing"},
		"all API servers down":          {story: three + "unhealthy kube-apiserver cp1 cp2 cp3", code: plan.CodeAPIUnavailable, says: "slipway apply starts what is down", repairs: "kube-apiserver"},
		"the API server restarts":       {story: one + "unhealthy kube-apiserver cp1; facts cp1 {swapping: [kube-apiserver]}", code: plan.CodeRestarting, says: "kube-apiserver on cp1: it is restarting", repairs: "wait"},
		"a deleted manifest":            {story: one + "no-manifest cp1 kube-scheduler", code: plan.CodeManifestMissing, says: "kube-scheduler.yaml is missing\n  slipway apply puts it back", repairs: "kube-scheduler.yaml is missing"},
		"a cordon by hand":              {story: one + "cordon w1 by-hand", code: plan.CodeCordoned, says: "kubectl uncordon w1"},
		"a cordon that a run left":      {story: one + "cordon w1 by-slipway", code: plan.CodeDrift, says: "lift the cordon of an earlier run", repairs: "lift the cordon"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.befall(c.story)
			etcdServes := slices.ContainsFunc(w.listed, func(name string) bool {
				return !w.down[address(name)] && w.host(name).Processes[component.Etcd].Healthy
			})
			expect := func(command, shown string, a answer, quorum *plan.Quorum) {
				t.Helper()
				if mended := command != "status" && c.repairs != ""; mended && !strings.Contains(shown, c.repairs) {
					t.Errorf("%s has no step %q:\n%s", command, c.repairs, shown)
				} else if !mended && (!strings.Contains(shown, c.says) || !slices.Contains(a.codes, c.code)) {
					t.Errorf("%s lacks %q, or the code %s among %v:\n%s", command, c.says, c.code, a.codes, shown)
				}
				for _, found := range drastic.FindAllString(a.text, -1) {
					if !slices.Contains(strings.Fields(c.may), strings.TrimPrefix(found, "slipway ")) {
						t.Errorf("%s says %q:\n%s", command, found, a.text)
					}
				}
				if quorum != nil && quorum.Margin >= 0 != etcdServes {
					t.Errorf("%s has the quorum %+v, and whether etcd serves is %v", command, *quorum, etcdServes)
				}
			}

			var ofStatus, ofPlan, ofApply answer
			report := must(status.Describe(w.goal().Cluster, w.observe()))
			ofStatus.add(report.Findings, nil)
			expect("status", strings.Join(showStatus(report), "\n"), ofStatus, report.Quorum)
			if len(report.Findings) != len(report.Attention)+len(report.Deferred) || strings.Contains(ofStatus.text, "has not started it") && c.code == plan.CodeManifestMissing {
				t.Errorf("the findings are %+v", report.Findings)
			}
			if cordoned := slices.ContainsFunc(report.Nodes, func(n status.NodeStatus) bool { return n.Cordoned }); cordoned != strings.Contains(c.story, "cordon") {
				t.Errorf("whether a node is shown as cordoned is %v", cordoned)
			}

			d := w.assess(w.planner([]string{"--allow-outage"}))
			ofPlan.add(d.Notes, d.Refusals)
			expect("plan", strings.Join(w.do("plan --allow-outage"), "\n"), ofPlan, d.Quorum)

			// A run ends with the plan's refusals, or else with its own last decision.
			shown := strings.Join(w.do("apply --allow-outage"), "\n")
			if len(d.Refusals) == 0 {
				d = w.planner([]string{"--allow-outage"}).Next(w.observe(), plan.Run{})
			}
			ofApply.add(d.Notes, d.Refusals)
			expect("apply", shown, ofApply, nil)
		})
	}
}

func TestAQueueThatWaitsForItsOnlyControlPlaneAdvisesWaiting(t *testing.T) {
	for _, hosts := range []string{"cp1", "cp1 w1"} {
		w := newWorld(t)
		w.befall("running " + hosts + "; rebooting cp1")
		goal := w.goal()
		for _, refusals := range [][]plan.Refusal{reboot.NewWorker(goal, plan.Policy{}, "").Turn(w.observe()).Refusals, check.NotSetUp(goal.Cluster, w.observe())} {
			if len(refusals) != 1 || !strings.HasPrefix(refusals[0].Remedy, check.AwaitSilent) {
				t.Errorf("with %s: %+v", hosts, refusals)
			}
		}
	}
}

func TestRecoverDoesNotOfferToGiveUpAHostThatRefusesTheLogin(t *testing.T) {
	w := newWorld(t)
	w.befall("running cp1 cp2 cp3; refuse key cp1 cp2; no-quorum cp3")
	if out := strings.Join(w.do("recover cp3"), "\n"); strings.Contains(out, "--lost") || !strings.Contains(out, "Correct the login") {
		t.Error(out)
	}
	if out := strings.Join(w.do("recover cp3 --lost=cp1,cp2"), "\n"); !strings.Contains(out, "keep this member's data") || !strings.HasSuffix(out, "done") {
		t.Error(out)
	}
}
