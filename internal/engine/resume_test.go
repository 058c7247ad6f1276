package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

type emptyBlobs struct{}

func (emptyBlobs) Origin(context.Context, release.Artifact) (*agentapi.Origin, error) {
	return nil, nil
}

func (emptyBlobs) Blob(_ context.Context, a release.Artifact, _ func([]string) ([]string, error)) (io.ReadCloser, release.Blob, error) {
	return io.NopCloser(strings.NewReader("")), a.Blob, nil
}

func (emptyBlobs) Upkeep(string) (release.Artifact, io.Reader, error) {
	return release.Artifact{}, strings.NewReader(""), nil
}

// secretInError is a secret of the cluster file that errDiskFull quotes.
const secretInError = "disk is"

// stage runs apply --stage-only on the host.
func stage(t *testing.T, h *blankHost, events event.Sink) error {
	t.Helper()
	return stageWith(t, h, events, nil)
}

func stageWith(t *testing.T, h *blankHost, events event.Sink, source *Source) error {
	t.Helper()
	c, err := clusterfile.Parse([]byte("{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3, nodes: [{name: cp1, address: 192.0.2.11, role: control-plane}]," +
		" components: {kubelet: {env: {A: {env: A}}}}}"))
	must(t, err)
	must(t, c.Resolve("/", clusterfile.Sources{LookupEnv: func(name string) (string, bool) { return map[string]string{"A": secretInError}[name], name == "A" }}))
	var artifacts release.Set
	for kind, names := range map[release.Kind][]string{release.Binary: release.Binaries(), release.Image: release.Images()} {
		for _, name := range names {
			artifacts = append(artifacts, release.Artifact{Kind: kind, Name: name, Version: "1.34.3", Arch: "amd64", Digest: state.Digest([]byte(name))})
		}
	}
	applied, err := plan.NewApplied(c, artifacts)
	must(t, err)
	planner := planner.New(plan.Goal{Cluster: c, Applied: applied, Catalog: release.Catalog{c.Kubernetes: artifacts}}, catalog.ForStaging(catalog.Options{}))

	s := Connect(t.Context(), h, c, c.Nodes)
	defer s.Close()
	must(t, s.Lock(t.Context(), state.Holder{Who: "me"}, 0, func(string) {}))
	observed := s.Observe(t.Context())
	predicted, err := planner.Assess(observed, func(plan.Inquiry) plan.Answers { return plan.Answers{} })
	must(t, errors.Join(err, plan.Refused(predicted.Refusals)))
	_, err = s.Run(t.Context(), observed, Job{
		Planner: planner, Approval: plan.Approve(predicted.Steps), Blobs: emptyBlobs{},
		Events: events, Source: source, Entry: state.Run{ID: "mine"},
	})
	return err
}

func TestARunMasksItsEventsAndItsHistory(t *testing.T) {
	host := &blankHost{}
	var messages []string
	_ = stage(t, host, func(e event.Event) {
		host.mu.Lock()
		defer host.mu.Unlock()
		messages = append(messages, e.Message)
	})
	host.mu.Lock()
	defer host.mu.Unlock()
	for what, text := range map[string]string{"the event stream": fmt.Sprint(messages), "the history": fmt.Sprint(host.stored)} {
		if strings.Contains(text, secretInError) || !strings.Contains(text, "the (secret) full") {
			t.Errorf("%s has %s", what, text)
		}
	}
}

func TestACutConnection(t *testing.T) {
	resumed := []string{"lock", "observe", "change"}
	for name, c := range map[string]struct {
		host   *blankHost
		logins int
		calls  []string
		want   string
	}{
		"is not made up":          {&blankHost{}, 1, resumed, errDiskFull.Error()},
		"is observed, then tried": {&blankHost{cuts: 1}, 2, resumed, errDiskFull.Error()},
		"waits for the network":   {&blankHost{cuts: 1, refusals: []error{agentapi.ErrUnreachable}}, 3, resumed, errDiskFull.Error()},
		"waits for its old lock":  {&blankHost{cuts: 1, strangers: []*state.Holder{{Who: "me"}}}, 2, resumed, errDiskFull.Error()},
		"tries no refused login":  {&blankHost{cuts: 1, refusals: []error{errors.New("wrong password")}}, 2, resumed, "wrong password"},
		"is not made for ever":    {&blankHost{cuts: 99}, loop.MaxResumptions + 1, resumed, "connection lost"},
		"minds no kubeconfig": {
			&blankHost{cuts: 1, visitors: []state.Run{{ID: "theirs", Time: time.Now(), Command: "kubeconfig", Credential: &state.Grant{}}}},
			2, resumed, errDiskFull.Error(),
		},
		"yields to another run": {
			&blankHost{cuts: 1, visitors: []state.Run{{ID: "theirs", Time: time.Now(), Who: "bob", Command: "apply"}}},
			2, []string{"lock", "observe"}, `bob ran "apply"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := stage(t, c.host, func(event.Event) {})
			if err == nil || !strings.Contains(err.Error(), c.want) || c.want == errDiskFull.Error() && errors.Is(err, agentapi.ErrConnectionLost) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			c.host.mu.Lock()
			defer c.host.mu.Unlock()
			if c.host.logins != c.logins || !slices.Equal(c.host.calls, c.calls) {
				t.Errorf("%d logins, the last with the calls %q", c.host.logins, c.host.calls)
			}
		})
	}
}
