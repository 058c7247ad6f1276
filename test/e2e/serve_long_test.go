//go:build e2e && long

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/kballard/go-shellquote"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const kubeletConfigFile = "/var/lib/kubelet/config.yaml"

// startServe permits the command with which TestLongServe repairs a node.
func startServe(r *rig.Rig, args ...string) rig.Serve {
	r.Helper()
	return r.StartServe(append(args, "--permit=command="+shellquote.Join(r.LabCommand("heal", "{{name}}")...))...)
}

func TestLongServe(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Stage("install", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.Repair = rig.Repair{After: "30s", Steps: []rig.RepairStep{
				{Name: "kubelet", Action: "restart-kubelet"}, {Name: "reboot", Action: "reboot"}, {Name: "switch", Command: r.LabCommand("heal", "{{name}}")},
			}}
		})
		r.Apply().OK()
	})
	r.Case("a deleted manifest and a stopped kubelet are restored", testServeRestores)
	r.Case("status --watch follows a host that goes and comes back", func(r *rig.Rig) {
		watch := r.OnTerminal("status", "--watch", "--interval=1s")
		watch.Await("The cluster is healthy")
		r.Host("w2").Stop()
		watch.Await("host unreachable")
		r.Host("w2").Start()
		r.Eventually("it to be shown as healthy again", func() error {
			if shown := watch.Shown(); strings.LastIndex(shown, "The cluster is healthy") < strings.LastIndex(shown, "host unreachable") {
				return errors.New(shown[max(0, len(shown)-2000):])
			}
			return nil
		})
		watch.Interrupt()
		watch.Wait().OK()
	})
	r.Case("it keeps to the window, and to what a person has applied", testServeHoldsBack)
	r.Case("a second instance finishes the reboots of one that is killed", testServeTakeover)
	r.Case("a partition starts no repair, and one node alone does", testServeRepairs)
}

func testServeRestores(r *rig.Rig) {
	const promised = 30 * time.Second
	s, cp2, w1 := startServe(r), r.Host("cp2"), r.Host("w1")
	s.AwaitShown(">healthy<")
	began := time.Now()
	cp2.Run("rm", "/etc/kubernetes/manifests/kube-scheduler.yaml")
	w1.Run("systemctl", "stop", "kubelet")
	r.Eventually("both to be back", func() error {
		return errors.Join(cp2.Try("test", "-e", "/etc/kubernetes/manifests/kube-scheduler.yaml").Err(), cp2.Try("pgrep", "kube-scheduler").Err(),
			w1.Try("systemctl", "is-active", "kubelet").Err())
	})
	if took := time.Since(began); took > promised {
		r.Errorf("it took %s", took)
	}
	r.Logf("they were back after %s", time.Since(began))
	awaitHealthy(r)
	s.AwaitShown("kube-scheduler.yaml is missing") // in the history
	s.AwaitShown(">healthy<")
	r.Apply().Exits(rig.Done, "Nothing to do") // so it holds no lock
	s.Terminate()
}

func testServeHoldsBack(r *rig.Rig) {
	s, w1, w2 := startServe(r, "--interval=2s"), r.Host("w1"), r.Host("w2")
	apply := func(args ...string) rig.Result { return r.Apply(append(args, "--lock-timeout=2m")...) }
	expectUntouched := func(why string) {
		r.Helper()
		before := w2.Read(kubeletConfigFile) + w2.MainPID("kubelet")
		s.AwaitShown(why)
		s.AwaitRound()
		rig.Equal(r, "w2's kubelet while "+why, w2.Read(kubeletConfigFile)+w2.MainPID("kubelet"), before)
	}
	r.Edit(func(f *rig.File) {
		f.Windows = []rig.Window{{Name: "later", Start: time.Now().UTC().Add(6 * time.Hour).Format("15:04"), Duration: "1h"}}
	})
	apply().OK()
	s.AwaitRound()
	wanted := w2.Read(kubeletConfigFile)
	w2.Write(kubeletConfigFile, wanted+"# by hand\n")
	expectUntouched("no maintenance window is open")

	r.Edit(func(f *rig.File) { f.Windows = nil })
	apply().OK()
	w2.Write(kubeletConfigFile, wanted+"# by hand\n")
	r.Eventually("the edit to be undone", func() error {
		return w2.Try("grep", "--count", "--invert-match", "--null-data", "by hand", kubeletConfigFile).Err()
	})

	r.Edit(func(f *rig.File) {
		f.Groups, f.Node(w1).Groups, f.Node(w2).Groups = map[string]rig.Settings{"workers": {}}, []string{"workers"}, []string{"workers"}
	})
	setKubelet := func(kubelet rig.Kubelet) {
		r.Edit(func(f *rig.File) { f.Groups["workers"] = rig.Settings{Components: rig.Components{Kubelet: kubelet}} })
	}
	setKubelet(rig.Kubelet{Config: rig.KubeletConfig{MaxPods: 50}})
	apply("--selector=kubernetes.io/hostname=w1").OK()
	expectUntouched("applied only in part")

	setKubelet(rig.Kubelet{Component: rig.Component{Args: map[string]rig.Arg{"no-such-flag": {"1"}}}})
	apply().Exits(rig.Failed, "no-such-flag")
	expectUntouched("waits: the last rollout was halted")
	rig.Equal(r, "the metric", s.Metric("slipway_halted"), 1.0)
	setKubelet(rig.Kubelet{})
	apply().OK()
	s.Terminate()
}

func testServeTakeover(r *rig.Rig) {
	first := startServe(r, "--interval=2s")
	rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() {
		r.Slipway("reboot", "cp1", "w1", "--no-wait", "--yes", "--lock-timeout=1m").OK()
		r.Eventually("the first reboot to begin", func() error {
			if !strings.Contains(first.Log(), "cp1  reboot  drain") {
				return errors.New("it has not")
			}
			return nil
		})
		second := startServe(r, "--interval=2s") // its --host is cp1
		first.Kill()
		r.Eventually("cp1 to be done", func() error { return awaitedQueue(r, 1) })
		r.Eventually("w1 to be done", func() error { return awaitedQueue(r, 0) })
		r.Contains("the second's log", second.Log(), "w1  reboot  healthy")
	}), []string{"cp1", "w1"})
	rig.Equal(r, "the cordons", cordons(r), "")
	awaitHealthy(r)
}

func awaitedQueue(r *rig.Rig, most int) error {
	if left := queued(r); len(left) > most {
		return fmt.Errorf("the queue has %q", left)
	}
	return nil
}

func testServeRepairs(r *rig.Rig) {
	s, kube, w1, w2 := startServe(r, "--interval=2s"), r.Kube(), r.Host("w1"), r.Host("w2")
	w1.Cut()
	w2.Cut()
	r.Eventually("both to be due for a repair", func() error {
		for _, h := range r.Workers() {
			node, err := rig.TryGet[corev1.Node](kube, "node", h.Name)
			if ready := readyCondition(node); err != nil || ready.Status == corev1.ConditionTrue || time.Since(ready.LastTransitionTime.Time) < 30*time.Second {
				return fmt.Errorf("%s is %v (%w)", h.Name, ready, err)
			}
		}
		return nil
	})
	s.AwaitRound()
	s.AwaitShown("no node is repaired automatically: 2 Nodes are not Ready")
	s.AwaitShown("<b>w1 is down.</b> It has not answered since ")
	rig.Equal(r, "the queue", queued(r), nil)
	r.Lacks("the log", s.Log(), "  repair  ")

	w1.Heal()
	s.AwaitShown("<b>repair w2</b>")
	r.Contains("the log", s.Log(), "w2  repair  switch")
	r.Lacks("the log", s.Log(), "w1  repair")
	awaitHealthy(r)
}

// TestLongServeUnit runs the shipped unit on the cluster's only host.
func TestLongServeUnit(t *testing.T) {
	const home, metrics = "/etc/slipway-serve/", "http://127.0.0.1:7440/metrics"
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	cp1, login := r.Host("cp1"), r.LabFile().SSH
	key, err := age.GenerateX25519Identity()
	r.NoError(err)
	r.Stage("install", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.PKI.LeafLifetime, f.Upkeep.Enabled = "4m", new(false) // so that only serve renews
			f.Components.Kubelet.Env = map[string]rig.Value{"TOKEN": {Env: "TOKEN"}}
			f.Backup = rig.Backup{To: "backups", Recipients: []string{key.Recipient().String()}, Keep: 1, Every: "2m"}
		})
		r.WithEnv("TOKEN=t0ken").Apply().OK()
	})
	certificates := func(h rig.Host) string {
		return h.Run("sha256sum", "/etc/kubernetes/pki/apiserver.crt", "/etc/kubernetes/scheduler.conf")
	}
	first := certificates(cp1)
	r = r.WithEnv("TOKEN=t0ken")
	r.Stage("start", func(r *rig.Rig) {
		cp1 := r.Host("cp1")
		cp1.InstallSlipway()
		cp1.Write("/etc/systemd/system/slipway-serve.service", r.Local("cat", repositoryFile(r, "deploy/slipway-serve.service")).OK())
		cp1.Write(home+"id", r.Local("cat", login.IdentityFile).OK())
		_, hostKey, _ := strings.Cut(r.Local("cat", login.KnownHostsFile).OK(), " ")
		cp1.Write(home+"known_hosts", cp1.Address+" "+hostKey)
		args := fmt.Sprintf("SLIPWAY_SERVE_ARGS=--host %s --ssh-user %s --interval 3s --allow outage", cp1.Address, login.User)
		args += " --permit retention=1x2m --permit recipient=" + key.Recipient().String()
		cp1.Write(home+"environment", args+"\nTOKEN=t0ken\n")
		cp1.Run("systemctl", "start", "slipway-serve")
		r.Eventually("it to name the permit that it lacks", func() error {
			return cp1.Try("journalctl", "--unit=slipway-serve", "--grep=--permit 'env=TOKEN'").Err()
		})
		cp1.Write(home+"environment", args+" --permit env=TOKEN\nTOKEN=t0ken\n")
		cp1.Run("systemctl", "restart", "slipway-serve")
		r.Eventually("its metrics", func() error { return cp1.Try("curl", "--fail", "--silent", metrics).Err() })
	})
	t.Cleanup(func() { t.Log(cp1.Try("journalctl", "--unit=slipway-serve", "--output=cat").Output()) })
	awaitRuns := func(r *rig.Rig, command string, count int) {
		r.Helper()
		r.Eventually("the history to have "+command, func() error {
			res, found := r.Slipway("history"), 0
			for line := range strings.Lines(res.Stdout) {
				if strings.Contains(line, " "+command+" ") && strings.Contains(line, "succeeded") {
					found++
				}
			}
			if found < count {
				return errors.New(res.Output())
			}
			return nil
		})
	}
	r.Case("it takes backups on schedule", func(r *rig.Rig) {
		awaitRuns(r, "backup", 2)
		cp1 := r.Host("cp1")
		cp1.Write(home+"key", key.String())
		r.Eventually("the one that is kept to open", func() error {
			return cp1.Try("slipway", "backup", "verify", "/var/lib/slipway-serve/backups", "--identity", home+"key").Err()
		})
	})
	r.Case("it renews certificates", func(r *rig.Rig) {
		r.Eventually("new ones", func() error {
			now := certificates(r.Host("cp1"))
			for line := range strings.Lines(first) {
				if strings.Contains(now, line) {
					return errors.New("this is the same: " + line)
				}
			}
			return nil
		})
	})
	r.Case("it stops cleanly", func(r *rig.Rig) {
		cp1 := r.Host("cp1")
		cp1.Run("systemctl", "stop", "slipway-serve")
		r.Contains("the unit", cp1.Run("systemctl", "show", "slipway-serve"), "Result=success", "NRestarts=0", "ExecMainStatus=0")
		r.Lacks("its log", cp1.Run("journalctl", "--unit=slipway-serve"), "t0ken")
	})
	r.Case("the only host reboots, with consent", func(r *rig.Rig) {
		r.Apply("--allow=outage").OK()
		r.Slipway("reboot", "--all", "--yes").Exits(rig.Refused, "--allow outage")
		rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() { r.Slipway("reboot", "--all", "--yes", "--allow=outage").OK() }), []string{"cp1"})
	})
}

func repositoryFile(r *rig.Rig, name string) string {
	r.Helper()
	path, err := filepath.Abs(filepath.Join("../..", name))
	r.NoError(err)
	return path
}
