//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// testReach gets to cp1 by an alias of ~/.ssh/config, over connections that it can cut.
func testReach(r *rig.Rig) {
	r = r.Elsewhere()
	r = r.WithEnv("HOME=" + r.Path("home"))
	cp, login := r.Host("cp1"), r.File().SSH
	relay := r.StartRelay(r.File().Node(cp).SSH.Port)
	r.WriteFile("home/.ssh/config", fmt.Sprintf("Host first\nHostName 127.0.0.1\nPort %d\nUser %s\nIdentityFile %q\n", relay.Port, login.User, login.IdentityFile))
	r.Edit(func(f *rig.File) { f.SSH, f.Node(cp).SSH = rig.SSH{}, rig.SSH{Host: "first"} })

	testShell(r, login.User)
	testTunnel(r, relay)
	testCutRestart(r, relay)
	testLogs(r)
}

func testShell(r *rig.Rig, user string) {
	r.Slipway("ssh", "first", "--", "true").Exits(rig.Failed, "the host key is unknown")
	shell := r.OnTerminal("ssh", "first")
	shell.Await("Trust it")
	shell.Answer("y")
	shell.Await(user + "@cp1")
	shell.Answer("stty size; exit 9")
	shell.Wait().Exits(9, "40 120")

	rig.Equal(r, "several words", r.Slipway("ssh", "cp1", "--", "printf", "%s|", "a b", "$HOME", "'").OK(), "a b|$HOME|'|")
	rig.Equal(r, "a line for the shell", r.Slipway("ssh", "first", "--", "id -un; exit 7").Exits(7).Stdout, user+"\n")
	r.Slipway("ssh", "nobody").Exits(rig.Failed, "nobody", "cp1")
}

func testTunnel(r *rig.Rig, relay *rig.Relay) {
	kube, tunnel := r.Kube(), r.OnTerminal("tunnel")
	tunnel.Await("Ctrl-C")
	server := "--server=" + regexp.MustCompile(`https://127\.0\.0\.1:\d+`).FindString(tunnel.Shown())
	r.Contains("the nodes", kube.Run(server, "get", "nodes"), "cp1")
	relay.Cut()
	r.Contains("the nodes after a cut", kube.Run(server, "get", "nodes"), "cp1")
	tunnel.Interrupt()
	tunnel.Wait().OK()
}

func testCutRestart(r *rig.Rig, relay *rig.Relay) {
	h := r.Host("cp1")
	before := h.Process("kube-scheduler").PID
	r.CutAt(relay, `"kind":"waiting"`, "restart", "scheduler", "--yes", "--output=json").Exits(rig.Done, "connected again")
	if h.Process("kube-scheduler").PID == before {
		r.Error("the scheduler was not restarted")
	}
	awaitHealthy(r)
}

func testLogs(r *rig.Rig) {
	h := r.Host("cp1")
	follower := r.OnTerminal("logs", "first", "pod-network", "--follow")
	follower.Await("Started")
	h.Run("systemctl", "restart", "slipway-pod-network")
	r.Eventually("the restart in the followed log", func() error {
		if last := strings.TrimSpace(r.Slipway("logs", "first", "pod-network", "--tail=1").OK()); !strings.Contains(follower.Shown(), last) {
			return fmt.Errorf("it lacks %q", last)
		}
		return nil
	})
	follower.Interrupt()
	follower.Wait().OK()

	// Frozen, the API answers nothing, and is back at once afterwards.
	api := fmt.Sprint(h.Process("kube-apiserver").PID)
	h.Run("kill", "-STOP", api)
	defer awaitHealthy(r)
	defer h.Run("kill", "-CONT", api)
	r.Slipway("logs", "first", "apiserver").Exits(rig.Done, "Serving securely")
	rig.Equal(r, "the lines of --tail=3", strings.Count(r.Slipway("logs", "first", "kubelet", "--tail=3").OK(), "\n"), 3)
}
