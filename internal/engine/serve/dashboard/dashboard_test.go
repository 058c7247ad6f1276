package dashboard

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// markup is what a host might say.
const markup = `"><img src=x onerror="document.title='run'"><script>document.title='run'</script>`

func sample() View {
	now := time.Now()
	node := func(name string, parts ...status.ComponentStatus) status.NodeStatus {
		return status.NodeStatus{
			Name: name, Role: "worker", Address: netip.MustParseAddr("192.0.2.1"), Reachable: true, Ready: new(true), Components: parts,
			DataPath: &state.DataPath{Paths: []state.Path{{Kind: state.ToDNS, Problem: markup}}},
		}
	}
	return View{
		Status: status.Status{
			Findings: []plan.Note{{Code: plan.CodeUnhealthy, Node: "w2", Message: "kubelet on w2: " + markup}},
			Name:     "prod", Kubernetes: "v1.34.3", Attention: []string{"kubelet on w2: " + markup}, Quorum: &plan.Quorum{Voters: 1, Serving: 1},
			Nodes: []status.NodeStatus{
				node("w1", status.ComponentStatus{Name: "containerd", Healthy: true, Version: "2.3.7"}, status.ComponentStatus{Name: "kubelet", Healthy: true, Version: "1.34.3", Drift: markup}),
				node("w2", status.ComponentStatus{Name: "kubelet", Problem: markup}),
			},
			Etcd: []state.EtcdMember{{Member: state.Member{Name: "cp1"}, Leader: true, Space: state.Space{Size: 1 << 29, InUse: 1 << 28, Quota: 1 << 31}}},
		},
		Certificates: []status.CertificateStatus{
			{Node: "w1", Path: "/ca.crt", IsCA: true, Now: now, Expires: now.Add(3000 * day)},
			{Node: "w1", Path: "/kubelet.crt", CommonName: markup, Now: now, Expires: now.Add(300 * day)},
			{Node: "w2", Path: "/kubelet.crt", CommonName: markup, Now: now, Expires: now.Add(3 * day)},
		},
		Queue: state.Queue{Entries: []state.QueueEntry{{Node: "w2", Kind: state.Repair, Stage: state.Watching, Problem: markup}}},
		History: []state.Run{{ID: "one", Time: now, Who: markup, Command: "apply", Result: state.Failed, Error: markup, Seconds: 9, Steps: []state.StepTime{
			{Node: "w1", What: "upload", Seconds: 1}, {Node: "w1", What: markup, Seconds: 7.5}, {What: "verify", Seconds: 0.5},
		}}},
	}
}

func request(b *Board, method, url string) (int, string) {
	w := httptest.NewRecorder()
	b.Handler(&net.TCPAddr{IP: net.IPv6loopback, Port: 1}).ServeHTTP(w, httptest.NewRequest(method, url, nil)) //nolint:noctx // it is never sent
	return w.Code, w.Body.String()
}

func TestItOnlyShows(t *testing.T) {
	b := New()
	b.Show(sample())
	for _, c := range []struct {
		method, url string
		want        int
	}{
		{"GET", "http://localhost:1/", http.StatusOK},
		{"GET", "http://[::1]/assets/page.js", http.StatusOK},
		{"POST", "http://127.0.0.1:1/", http.StatusMethodNotAllowed},
		{"GET", "http://rebound.test:1/", http.StatusMisdirectedRequest},
	} {
		if code, body := request(b, c.method, c.url); code != c.want || strings.Contains(body, "<img") {
			t.Errorf("%s %s: %d, want %d and no markup of a host's:\n%s", c.method, c.url, code, c.want, body)
		}
	}
}

func TestHealthFollowsTheLastLook(t *testing.T) {
	b := New()
	for i, want := range []int{http.StatusServiceUnavailable, http.StatusOK, http.StatusServiceUnavailable} {
		if code, body := request(b, "GET", "http://localhost/healthz"); code != want {
			t.Errorf("look %d: %d %s, want %d", i, code, body, want)
		}
		if _, metrics := request(b, "GET", "http://localhost/metrics"); strings.Contains(metrics, "slipway_node_ready") != (want == http.StatusOK) {
			t.Errorf("look %d: the nodes must have metrics just while they are seen", i)
		}
		if b.Show(sample()); i == 1 {
			b.Looked(0, errors.New("no route"))
		}
	}
}

func TestALongPassIsStuckOnlyWithoutProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New()
		wantAfter := func(d time.Duration, stuck bool) {
			t.Helper()
			time.Sleep(d)
			if _, page := request(b, "GET", "http://localhost/"); strings.Contains(page, "slipway serve is stuck") != stuck {
				t.Errorf("after %s more, want stuck to be %v", d, stuck)
			}
		}
		wantAfter(time.Minute, false)
		wantAfter(3*time.Minute, true) // The first look hangs.

		b.Show(sample())
		for step := range 5 {
			b.Event(event.Event{Kind: event.Started, Step: step})
			wantAfter(20*time.Minute, false)
			b.Event(event.Event{Kind: event.Done, Step: step})
			wantAfter(time.Minute, false)
		}
		b.Event(event.Event{Kind: event.Started})
		wantAfter(31*time.Minute, true)

		b.Looked(time.Minute, nil)
		wantAfter(4*time.Minute, false)
		wantAfter(time.Minute, true)
	})
}

func TestAlertsUseMetricsThatExist(t *testing.T) {
	b := New()
	b.Show(sample())
	_, metrics := request(b, "GET", "http://localhost/metrics")
	rules, err := os.ReadFile("../../../../deploy/alerts.yaml")
	names := regexp.MustCompile(`slipway_\w+`).FindAllString(string(rules), -1)
	if err != nil || len(names) == 0 {
		t.Fatalf("no rules: %v", err)
	}
	names = append(names, `slipway_data_path_working{cluster="prod",node="w1",path="dns"} 0`)
	for _, want := range append(names, `slipway_component_healthy{cluster="prod",component="kubelet",node="w2"} 0`, `slipway_queue_entries{cluster="prod",kind="repair",stage="watching"} 1`) {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestOnlyANodeThatKubernetesHasLostIsOfferedForRemoval(t *testing.T) {
	for name, ready := range map[string]*bool{"Ready": new(true), "not Ready": new(false), "unknown": nil} {
		advice := adviceForDown(status.NodeStatus{Name: "cp1", Ready: ready}, nil)
		if strings.Contains(advice, "slipway remove") != (name == "not Ready") {
			t.Errorf("%s: %s", name, advice)
		}
	}
}
