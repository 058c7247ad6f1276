package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
	"github.com/slipway-k8s/slipway/test/fakes/outputtest"
	"github.com/slipway-k8s/slipway/test/sim/fleet"
)

// loginTimeout is how long a dead cluster's hosts keep a login waiting.
const loginTimeout = 10 * time.Second

// simulated is an installed cluster of three control-plane hosts and two workers in memory. Its file is NAME.yaml.
type simulated struct {
	*fleet.Fleet
	first clusterfile.Node
	dead  atomic.Bool
}

func (s *simulated) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	if !s.dead.Load() {
		return s.Fleet.Dial(ctx, node)
	}
	select {
	case <-ctx.Done():
	case <-time.After(loginTimeout):
	}
	return nil, agentapi.ErrUnreachable
}

// simulatedClusters are by name.
type simulatedClusters map[string]*simulated

func simulate(t testing.TB, names ...string) simulatedClusters {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(t.TempDir())
	keys, err := fleet.NewKeys()
	check(err)
	all := simulatedClusters{}
	for _, name := range names {
		hosts, err := fleet.WithKeys(keys)
		check(err)
		t.Cleanup(hosts.Close)
		file := []byte(strings.Replace(string(fleet.File(5, "")), "name: fleet", "name: "+name, 1))
		check(os.WriteFile(name+".yaml", file, 0o600))
		_, err = fleet.Apply(t.Context(), hosts, file, func(event.Event) {})
		check(err)
		parsed, err := clusterfile.Parse(file)
		check(err)
		all[name] = &simulated{Fleet: hosts, first: parsed.Nodes[0]}
	}
	return all
}

// inBubble has no test wait for real time. The clock starts on 2000-01-01.
func inBubble(t *testing.T, test func(*testing.T)) {
	// yamux pools its timers, and one from another bubble cannot be used. Two collections empty a pool.
	runtime.GC()
	runtime.GC()
	t.Cleanup(func() { runtime.GC(); runtime.GC() })
	synctest.Test(t, test)
}

func (all simulatedClusters) status(ctx context.Context, line string, out io.Writer) int {
	o := statusOptions{dialer: func(cluster string) engine.Dialer { return all[cluster] }}
	cmd := o.command()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	return command.Execute(ctx, cmd, strings.Fields(line), strings.NewReader(""), out, io.Discard)
}

func (all simulatedClusters) lines(t *testing.T, line string, wantCode int) []ui.ClusterLine {
	t.Helper()
	var out strings.Builder
	var result struct{ Clusters []ui.ClusterLine }
	code := all.status(t.Context(), line+" -o json", &out)
	if err := json.Unmarshal([]byte(out.String()), &result); err != nil || code != wantCode {
		t.Fatalf("status %s: want exit %d, got %d and %v:\n%s", line, wantCode, code, err, &out)
	}
	return result.Clusters
}

// screen is output that a test reads while the command runs.
type screen struct {
	outputtest.Buffer
	seen int
}

// after returns what is printed in that time.
func (s *screen) after(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	fresh := s.String()[s.seen:]
	s.seen += len(fresh)
	return fresh
}

func (s *simulated) record(t *testing.T, runs ...state.Run) {
	t.Helper()
	agent, err := s.Dial(t.Context(), s.first)
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()
	synctest.Wait() // The installation's lock ends with its connection.
	if _, err = agentapi.Lock.Call(t.Context(), agent, state.Holder{Who: "ann"}); err == nil {
		_, err = agentapi.PutHistory.Call(t.Context(), agent, runs)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachClusterGetsALine(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		all := simulate(t, "prod", "edited", "short", "no-api")
		backup := time.Now().Add(-time.Hour)
		all["prod"].record(t,
			state.Run{ID: "1", Time: backup.Add(-time.Hour), Command: "backup", Result: state.Succeeded},
			state.Run{ID: "2", Time: backup, Command: "backup --to=elsewhere", Result: state.Succeeded},
			state.Run{ID: "3", Time: backup.Add(time.Minute), Command: "backup", Result: state.Failed},
			state.Run{ID: "4", Time: backup.Add(1000 * time.Hour), Command: "backup", Result: state.Succeeded})
		all["edited"].Edit("w2", func(h *state.Host) {
			kubelet := h.Processes[component.Kubelet]
			kubelet.Fingerprint = "0123"
			h.Processes[component.Kubelet] = kubelet
			for path, c := range h.Credentials {
				c.NotAfter = time.Now().AddDate(0, 6, 0)
				h.Credentials[path] = c
			}
		})
		all["short"].SetReachable("w1", false)
		for _, node := range []string{"cp1", "cp2", "cp3"} {
			all["no-api"].Edit(node, func(h *state.Host) {
				server := h.Processes[component.APIServer]
				server.Running, server.Healthy = false, false
				h.Processes[component.APIServer] = server
			})
		}

		var out strings.Builder
		const files = "-f prod.yaml -f edited.yaml -f short.yaml -f ./prod.yaml"
		code := all.status(t.Context(), files, &out)
		table, problems, _ := strings.Cut(out.String(), "\n\n")
		want := `CLUSTER  HEALTH           VERSION   DRIFT  NEXT EXPIRY  LAST BACKUP
prod     healthy          v1.34.3   no     2000-12-31   ` + backup.Format("2006-01-02 15:04") + `
edited   needs-attention  v1.34.3   yes    2000-07-01   none
short    needs-attention  v1.34.3   ?      2000-12-31   none`
		if diff := cmp.Diff(want, table); diff != "" || code != command.ExitAttention {
			t.Errorf("exit %d (-want +got):\n%s", code, diff)
		}
		if !strings.Contains(problems, "short (short.yaml):\n  - w1 ") || strings.Contains(problems, "prod") {
			t.Errorf("the problems are:\n%s", problems)
		}

		lines := all.lines(t, files+" -f no-api.yaml", command.ExitAttention)
		prod := ui.ClusterLine{Source: "prod.yaml", Summary: status.Summary{
			Name: "prod", Health: status.Healthy, Kubernetes: "v1.34.3", Drift: new(false),
			NextExpiry: time.Now().Add(clusterfile.PKI{}.Leaf()), HasBackup: new(true), LastBackup: backup, Findings: []plan.Note{},
		}}
		if diff := cmp.Diff(prod, lines[0]); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		if got := lines[3].Health; got != status.APIDown {
			t.Errorf("without API servers: %s", got)
		}
	})
}

func TestTheExitCodeOfSeveralClusters(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		all := simulate(t, "a", "b", "dead")
		all["dead"].dead.Store(true)
		for line, want := range map[string]struct {
			code   int
			health []status.Health
		}{
			"-f a.yaml -f b.yaml":                   {0, []status.Health{status.Healthy, status.Healthy}},
			"-f a.yaml --summary":                   {0, []status.Health{status.Healthy}},
			"-f dead.yaml -f a.yaml":                {2, []status.Health{status.Unreachable, status.Healthy}},
			"-f dead.yaml -f a.yaml --timeout 2s":   {1, []status.Health{status.Unknown, status.Healthy}},
			"-f a.yaml -f absent.yaml -f dead.yaml": {1, []status.Health{status.Healthy, status.Unknown, status.Unreachable}},
			"-f absent.yaml -f gone.yaml":           {3, []status.Health{status.Unknown, status.Unknown}},
		} {
			var got []status.Health
			for _, l := range all.lines(t, line, want.code) {
				if got = append(got, l.Health); l.Health != status.Healthy && (l.Drift != nil || l.HasBackup != nil || len(l.Findings) == 0) {
					t.Errorf("%s: %+v claims to know too much, or gives no cause", line, l)
				}
			}
			if !slices.Equal(got, want.health) {
				t.Errorf("%s: got %v, want %v", line, got, want.health)
			}
		}
		var out strings.Builder
		if code := all.status(t.Context(), "-f a.yaml -f a.yaml", &out); code != 0 || !strings.Contains(out.String(), "healthy and matches its file") {
			t.Errorf("one cluster gets its whole status, not exit %d and:\n%s", code, &out)
		}
		if code := all.status(t.Context(), "-f absent.yaml -f gone.yaml --watch", io.Discard); code != command.ExitUsage {
			t.Errorf("watching nothing: exit %d", code)
		}
	})
}

func TestADeadClusterHoldsUpNoOtherLine(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		all, out := simulate(t, "dead", "a", "b"), new(screen)
		all["dead"].dead.Store(true)
		go all.status(t.Context(), "-f dead.yaml -f a.yaml -f b.yaml", out)
		if early := out.after(linePatience); strings.Count(early, " healthy ") != 2 || strings.Contains(early, "dead") {
			t.Errorf("while the dead cluster is awaited:\n%s", early)
		}
		if late := out.after(loginTimeout); !strings.HasPrefix(late, "dead     unreachable      ?         ?      ?            ?\n") {
			t.Errorf("afterwards:\n%s", late)
		}
	})
}

func TestWatchFollowsEachClusterByItself(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		all, out := simulate(t, "dead", "a"), new(screen)
		all["dead"].dead.Store(true)
		ctx, interrupt := context.WithCancel(t.Context())
		code := make(chan int)
		go func() { code <- all.status(ctx, "-f dead.yaml -f a.yaml --watch --interval 1s", out) }()
		wantAfter := func(d time.Duration, lines ...string) {
			t.Helper()
			shown := strings.Join(strings.Fields(out.after(d)), " ")
			for _, line := range lines {
				if !strings.Contains(shown, line) {
					t.Errorf("want %q in: %s", line, shown)
				}
			}
		}
		wantAfter(linePatience, "dead unknown", "a healthy")
		all["a"].SetReachable("w1", false)
		wantAfter(3*time.Second, "dead unknown", "a needs-attention")
		wantAfter(loginTimeout, "dead unreachable")
		all["dead"].dead.Store(false)
		wantAfter(time.Minute, "dead healthy")
		if interrupt(); <-code != command.ExitOK {
			t.Error("Ctrl-C is no failure")
		}
	})
}

func TestWatchReadsAFileAgainThatFailedOrWhoseNodesHaveChanged(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		all, out := simulate(t, "a", "b"), new(screen)
		rename := func(from, to string) {
			if err := os.Rename(from, to); err != nil {
				t.Fatal(err)
			}
		}
		rename("b.yaml", "away")
		go all.status(t.Context(), "-f a.yaml -f b.yaml --watch --interval 1s", out)
		wantAfter := func(d time.Duration, line string) {
			t.Helper()
			screens := strings.Split(out.after(d), "CLUSTER")
			if last := strings.Join(strings.Fields(screens[len(screens)-1]), " "); !strings.Contains(last, line) {
				t.Errorf("want %q in: %s", line, last)
			}
		}
		wantAfter(2*linePatience, "b.yaml unknown")
		rename("away", "b.yaml")
		wantAfter(3*time.Second, "b healthy")

		grown := []byte(strings.Replace(string(fleet.File(6, "")), "name: fleet", "name: a", 1))
		_, err := fleet.Apply(t.Context(), all["a"], grown, func(event.Event) {})
		if err = errors.Join(err, os.WriteFile("a.yaml", grown, 0o600)); err != nil {
			t.Fatal(err)
		}
		all["a"].SetReachable("w3", false)
		wantAfter(time.Minute, "w3 is skipped")
	})
}

func twelveNames() (names []string, flags string) {
	for i := range 12 {
		names, flags = append(names, fmt.Sprint("c", i)), flags+fmt.Sprintf(" -f c%d.yaml", i)
	}
	return names, flags
}

// The bubble's clock counts only waiting, so this shows that no cluster waits for another. The benchmark adds the work.
func TestTwelveClustersWaitTogether(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		names, twelve := twelveNames()
		all := simulate(t, names...)
		for _, c := range all {
			c.Before = func(_ context.Context, _, method string) {
				if method == agentapi.Observe.Name || method == agentapi.History.Name {
					time.Sleep(time.Second)
				}
			}
		}
		waited := func(line string) time.Duration {
			began := time.Now()
			all.lines(t, line, command.ExitOK)
			return time.Since(began)
		}
		if one, many := waited("--summary -f c0.yaml"), waited(twelve); one == 0 || many != one {
			t.Errorf("one cluster waits for %s, and twelve for %s", one, many)
		}
	})
}

// BenchmarkTwelveClusters alternates the whole command on one cluster and on twelve. The hosts are in this process, so
// their work counts too. There is no SSH login.
func BenchmarkTwelveClusters(b *testing.B) {
	names, twelve := twelveNames()
	all := simulate(b, names...)
	for _, roundTrip := range []time.Duration{0, 10 * time.Millisecond, 50 * time.Millisecond} {
		b.Run(roundTrip.String(), func(b *testing.B) {
			for _, c := range all {
				c.RoundTrip = roundTrip
			}
			var took [2][]float64
			for b.Loop() {
				for i, line := range []string{"-f c0.yaml", twelve} {
					began := time.Now()
					if code := all.status(b.Context(), line, io.Discard); code != command.ExitOK {
						b.Fatalf("status %s: exit %d", line, code)
					}
					took[i] = append(took[i], 1000*time.Since(began).Seconds())
				}
			}
			median := func(s []float64) float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(took[0]), "ms/one")
			b.ReportMetric(median(took[1]), "ms/twelve")
			b.ReportMetric(median(took[1])/median(took[0]), "ratio")
		})
	}
}
