//go:build e2e && long

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

var (
	soakTime = flag.Duration("soak", 20*time.Minute, "how long TestLongSoak goes on making faults")
	soakSeed = flag.Uint64("soak-seed", 1, "the seed of its faults")
)

// TestLongSoak makes one fault after another, and leaves all mending to slipway serve.
func TestLongSoak(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Apply().OK()
	s, kube := r.StartServe("--interval=5s"), r.Kube()
	before := footprintOf(s)

	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	var acknowledged []string
	tried := 0
	writer.Go(func() {
		for tick := time.Tick(2 * time.Second); ctx.Err() == nil; <-tick {
			tried++
			if name := fmt.Sprint("write-", tried); kube.Try("create", "configmap", name, "--request-timeout=5s").Code == 0 {
				acknowledged = append(acknowledged, "configmap/"+name)
			}
		}
	})
	defer writer.Wait()
	defer stop()

	random := rand.New(rand.NewPCG(*soakSeed, 0))
	for began := time.Now(); time.Since(began) < *soakTime; {
		for _, kind := range random.Perm(len(faults)) {
			if h := r.Hosts()[random.IntN(len(r.Hosts()))]; time.Since(began) < *soakTime {
				r.Logf("%s %s: %s", time.Now().Format(time.TimeOnly), h.Name, faults[kind](h, random))
				s.AwaitRound()
				awaitHealthy(r)
			}
		}
	}
	stop()
	writer.Wait()

	present := strings.Fields(kube.Run("get", "configmaps", "--output=name"))
	r.Logf("%d of %d writes were acknowledged", len(acknowledged), tried)
	if len(acknowledged) < tried/2 {
		r.Error("too few to prove anything")
	}
	rig.Equal(r, "the writes that are lost", slices.DeleteFunc(acknowledged, func(name string) bool { return slices.Contains(present, name) }), nil)
	r.Slipway("plan", "--exit-code").OK()

	after := footprintOf(s)
	r.Logf("slipway serve had %+v, and has %+v", before, after)
	if after.goroutines > before.goroutines+10 || after.files > before.files || after.heapGoal > 2*before.heapGoal {
		r.Error("it has leaked")
	}
	s.Terminate()
	for _, h := range r.Hosts() {
		r.Eventually("the helpers on "+h.Name+" to end", func() error {
			if left := h.Try("pgrep", "--list-full", "--full", "^/opt/slipway/helpers/").Stdout; left != "" {
				return errors.New(left)
			}
			return nil
		})
	}
}

// faults each return what they did. Those that only a person can end last for a seeded while.
var faults = []func(rig.Host, *rand.Rand) string{
	func(h rig.Host, random *rand.Rand) string { return outage("a power cut", h.Stop, h.Start, random) },
	func(h rig.Host, random *rand.Rand) string { return outage("a cut network", h.Cut, h.Heal, random) },
	func(h rig.Host, random *rand.Rand) string {
		name := pick(random, h, []string{"kubelet", "containerd"}, "etcd", "kube-apiserver", "kube-scheduler")
		h.Run("pkill", "-KILL", "--exact", name)
		return "killed " + name
	},
	func(h rig.Host, random *rand.Rand) string {
		name := pick(random, h, []string{"kubelet", "containerd", "slipway-balancer", "slipway-pod-network"})
		h.Run("systemctl", "stop", name)
		return "stopped " + name
	},
	func(h rig.Host, random *rand.Rand) string {
		const pods = "/etc/kubernetes/manifests/"
		path := pick(random, h, []string{kubeletConfigFile, "/etc/containerd/config.toml"}, pods+"etcd.yaml", pods+"kube-apiserver.yaml", pods+"kube-controller-manager.yaml")
		if random.IntN(2) == 0 {
			h.Run("rm", path)
			return "deleted " + path
		}
		h.Write(path, h.Read(path)+"# by hand\n")
		return "edited " + path
	},
}

func outage(what string, begin, end func(), random *rand.Rand) string {
	lasts := time.Duration(1+random.IntN(50)) * time.Second
	begin()
	time.Sleep(lasts)
	end()
	return fmt.Sprint(what, " of ", lasts)
}

func pick(random *rand.Rand, h rig.Host, anywhere []string, onControlPlane ...string) string {
	if strings.HasPrefix(h.Name, "cp") {
		anywhere = append(anywhere, onControlPlane...)
	}
	return anywhere[random.IntN(len(anywhere))]
}

// footprint has the least that was seen in a few rounds. The collector's goal is twice the memory that is in use.
type footprint struct{ goroutines, files, heapGoal float64 }

func footprintOf(s rig.Serve) footprint {
	f := footprint{math.Inf(1), math.Inf(1), math.Inf(1)}
	for range 3 {
		s.AwaitRound()
		f = footprint{min(f.goroutines, s.Metric("go_goroutines")), min(f.files, s.Metric("process_open_fds")), min(f.heapGoal, s.Metric("go_memstats_next_gc_bytes"))}
	}
	return f
}
