package monitor

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestServeRefusesFilesThatItCannotKeepTogether(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "a.yaml", clitest.OneNodeFile+"ssh: {host: 127.0.0.1, port: 1}")
	clitest.SaveFile(t, "copy.yaml", clitest.OneNodeFile+"ssh: {host: 127.0.0.1, port: 1}")
	for flags, want := range map[string]string{
		"-f a.yaml -f copy.yaml":                  "both describe a cluster prod",
		"-f a.yaml -f -":                          "standard input",
		"-f a.yaml --file=":                       "-f is empty",
		"-f gone.yaml -f lost.yaml":               "lost.yaml does not exist",
		"-f a.yaml -f b.yaml --permit env=SECRET": "--permit cannot go with several files",
		"-f a.yaml -f b.yaml --dir x":             "--dir cannot go with -f",
		"-f a.yaml b.yaml":                        "a -f of its own",
	} {
		if code, _, stderr := runMain(t, "serve --listen 127.0.0.1:0 "+flags); code != 3 || !strings.Contains(stderr, want) {
			t.Errorf("slipway serve %s: want exit 3 and %q, got %d: %s", flags, want, code, stderr)
		}
	}
}

func TestAFileThatCannotBeReadIsTriedAgain(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(closed.Addr().String())
	closed.Close()
	file := clitest.OneNodeFile + "ssh: {host: 127.0.0.1, port: " + port + "}"
	clitest.SaveFile(t, "a.yaml", file)
	clusters, err := serveSeveral(t.Context(), []string{"a.yaml", "late.yaml"})
	if err != nil {
		t.Fatal(err)
	}
	want := func(name, problem string) {
		t.Helper()
		if _, err := clusters[1].connect(t.Context()); err == nil || !strings.Contains(err.Error(), problem) || clusters[1].board.Name() != name {
			t.Errorf("want %s with %q, got %s with %v", name, problem, clusters[1].board.Name(), err)
		}
	}
	want("file:late.yaml", "late.yaml does not exist")
	clitest.SaveFile(t, "late.yaml", file)
	want("file:late.yaml", "a.yaml and late.yaml both describe")
	clitest.SaveFile(t, "late.yaml", strings.Replace(file, "prod", "late", 1))
	want("late", "no control-plane host of cluster late can be read")
}

// served reads the applied spec through the cluster's file, as serve does, and then stays with the simulated hosts.
func (all simulatedClusters) served(t *testing.T, name string) servedCluster {
	f := &servedFile{path: name + ".yaml", board: dashboard.New(), paths: new(sync.Map)}
	if err := f.read(t.Context()); err != nil {
		t.Fatal(err)
	}
	return servedCluster{board: f.board, connect: func(ctx context.Context) (*serve.Link, error) {
		link, err := f.source.read(ctx, all[name])
		if err == nil {
			link.Session = engine.Connect(ctx, all[name], link.Cluster, link.Cluster.Nodes)
			link.Close = link.Session.Close
		}
		return link, err
	}}
}

func TestServeKeepsEachClusterWhileOneIsDead(t *testing.T) {
	for output, wantLogged := range map[string]string{"text": "[b] done    w1  kubelet", "json": `"cluster":"b"}`} {
		inBubble(t, func(t *testing.T) {
			all, log := simulate(t, "dead", "a", "b"), new(screen)
			all["dead"].dead.Store(true)
			all["b"].Edit("w1", func(h *state.Host) {
				kubelet := h.Processes[component.Kubelet]
				kubelet.Running, kubelet.Healthy = false, false
				h.Processes[component.Kubelet] = kubelet
			})
			clusters := []servedCluster{all.served(t, "dead"), all.served(t, "a"), all.served(t, "b")}
			o, cmd := serveOptions{interval: time.Second}, new(cobra.Command)
			o.AddOutput(cmd)
			if err := cmd.Flags().Set("output", output); err != nil {
				t.Fatal(err)
			}
			cmd.SetOut(log)
			cmd.SetErr(log)
			ctx, stop := context.WithCancel(t.Context())
			ended := make(chan struct{})
			go func() { o.keep(ctx, cmd, clusters); close(ended) }()
			defer func() { stop(); <-ended }()

			if logged := log.after(loginTimeout / 2); !strings.Contains(logged, wantLogged) || !all["b"].Facts("w1").Processes[component.Kubelet].Running {
				t.Errorf("want the kubelet started, and %q, before the dead cluster's login fails:\n%s", wantLogged, logged)
			}
			page := httptest.NewRecorder()
			dashboard.Overview{clusters[0].board, clusters[1].board, clusters[2].board}.Handler(&net.TCPAddr{}).
				ServeHTTP(page, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
			if shown := page.Body.String(); !strings.Contains(shown, ">2 of 3 healthy<") || strings.Count(shown, `good">no<`) != 2 {
				t.Errorf("the page is:\n%s", shown)
			}
		})
	}
}
