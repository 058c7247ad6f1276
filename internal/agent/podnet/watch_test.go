package podnet

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
)

func startWatcher(t *testing.T, a *kubeapi.Client) *watcher[node] {
	w := &watcher[node]{api: a, kind: nodeKind, store: new(store[node]), health: newHealth(quiet), log: quiet}
	var running sync.WaitGroup
	running.Go(func() { w.run(t.Context()) })
	t.Cleanup(running.Wait)
	return w
}

func awaitNodes(t *testing.T, w *watcher[node], lines ...string) {
	t.Helper()
	eventually(t, fmt.Sprint(parseNodes(lines...)), func() string {
		nodes, _ := w.store.snapshot()
		return fmt.Sprint(nodes)
	})
}

func TestWatch(t *testing.T) {
	f := newFakeAPI(t)
	w := startWatcher(t, newAPI(f.config))

	f.expect("list", 403).finish(`{"kind":"Status","status":"Failure","message":"nodes is forbidden","code":403}`)
	eventually(t, "starting (last error: list Nodes: the API answered 403: nodes is forbidden)\n", func() string {
		_, body := w.health.answer()
		return body
	})
	f.expect("list", 200).finish(listJSON("10", "me 192.0.2.1 -", nodeA))
	c := f.expect("watch 10", 200)
	awaitNodes(t, w, nodeA, "me 192.0.2.1 -")

	c.event("MODIFIED", "11", nodeMe)
	c.event("ADDED", "12", nodeB)
	c.event("DELETED", "13", nodeA)
	awaitNodes(t, w, nodeB, nodeMe)

	changed := w.store.notify(newBell())
	f.issueClient("rotated")
	c.event("MODIFIED", "14", nodeB)
	c.finish(`{"type":"BOOKMARK","object":{"kind":"Node","metadata":{"resourceVersion":"20"}}}`)
	c = f.expect("watch 20", 429)
	if got := c.TLS.PeerCertificates[0].Subject.CommonName; got != "rotated" {
		t.Errorf("the client's certificate is %q, want the rotated one", got)
	}
	if len(changed) != 0 {
		t.Error("a heartbeat or a bookmark was signalled as a change")
	}
	c.finish("not JSON")

	f.expect("watch 20", 200).finish(`{"type":"ADDED","obj`)
	f.expect("watch 20", 200).finish(`{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":410}}`)
	f.expect("list", 200).finish(listJSON("30", nodeA, nodeMe))
	awaitNodes(t, w, nodeA, nodeMe)
	f.expect("watch 30", 410).finish("")
	f.expect("list", 200)
}

func TestWatchGivesUpASilentConnection(t *testing.T) {
	f := newFakeAPI(t)
	a := newAPI(f.config)
	a.Limits.Silence, a.Limits.Ping = 10*time.Millisecond, time.Second
	w := &watcher[node]{api: a, kind: nodeKind, health: newHealth(quiet), version: "10"}
	done := make(chan error, 1)
	go func() { done <- w.watch(t.Context()) }()
	select {
	case c := <-f.calls:
		c.status <- 200
		f.newest.Load().muted.Store(true)
	case err := <-done:
		// A stalled machine is as silent as a muted connection.
		done <- err
	}
	select {
	case err := <-done:
		if err == nil {
			t.Error("the watch ended with no error")
		}
	case <-time.After(answerTimeout + patience):
		t.Error("the watch still waits")
	}
}

func TestDecodeList(t *testing.T) {
	whole := listJSON("7", nodeA, nodeB)
	for n := range len(whole) {
		if nodes, _, err := kubeapi.DecodeList(strings.NewReader(whole[:n]), nodeKind.decode); err == nil {
			t.Fatalf("the first %d bytes passed as a list of %v", n, nodes)
		}
	}
	for _, bad := range []string{`{}`, `[]`, `{"metadata":{"resourceVersion":"7"},"items":{}}`, `{"metadata":{"resourceVersion":"7"},"items":[null]}`} {
		if _, _, err := kubeapi.DecodeList(strings.NewReader(bad), nodeKind.decode); err == nil {
			t.Errorf("%s passed as a list", bad)
		}
	}
	for text, want := range map[string][]node{
		whole: parseNodes(nodeA, nodeB),
		`{"items":null,"metadata":{"resourceVersion":"7"}}`:                                                           nil,
		`{"items":[{"metadata":{"name":"a"},"spec":{"podCIDR":"10.244.2.0/24"}}],"metadata":{"resourceVersion":"7"}}`: {{Name: "a", PodCIDR: netip.MustParsePrefix("10.244.2.0/24")}},
	} {
		if got, version, err := kubeapi.DecodeList(strings.NewReader(text), nodeKind.decode); err != nil || version != "7" || !slices.Equal(got, want) {
			t.Errorf("%s: got %v at %q, %v", text, got, version, err)
		}
	}
}
