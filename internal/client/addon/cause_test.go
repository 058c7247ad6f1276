package addon

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

// Statuses as the controllers and the kubelet write them.
const (
	jobAtWork  = "{startTime: '2030-01-01T00:00:00Z', active: 1}"
	jobGivenUp = "{failed: 1, conditions: [{type: Failed, status: 'True', message: Job has reached the specified backoff limit}]}"
	jobDone    = "{succeeded: 1, conditions: [{type: Complete, status: 'True'}]}"

	podUnpulled = "{phase: Pending, containerStatuses: [{name: main, state: {waiting: {reason: ImagePullBackOff, message: Back-off pulling image absent}}}]}"
	podExited   = "{phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 3, reason: Error, message: no such table}}}]}"
	podKilled   = "{phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}}]}"
	podEvicted  = "{phase: Failed, reason: Evicted, message: The node was low on memory}"
	podUnplaced = "{phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: 0/1 nodes are available}]}"
	podLooping  = `{phase: Running, containerStatuses: [{name: main, lastState: {terminated: {exitCode: 2, reason: Error}},
  state: {waiting: {reason: CrashLoopBackOff, message: back-off 10s}}}]}`
	podRetrying = `{phase: Running, conditions: [{type: Ready, status: 'True'}],
  containerStatuses: [{name: main, ready: true, lastState: {terminated: {exitCode: 2, reason: Error}}, state: {running: {}}}]}`
	podCreating  = "{phase: Pending, conditions: [{type: Ready, status: 'False', message: containers with unready status}]}"
	podRunning   = "{phase: Running, conditions: [{type: Ready, status: 'True'}]}"
	podSucceeded = "{phase: Succeeded, conditions: [{type: Ready, status: 'False', reason: PodCompleted}]}"

	refusedPod = "FailedCreate: Error creating: pods work-a is forbidden: exceeded quota"
	createdPod = "SuccessfulCreate: Created pod: work-a"
)

const workPath = "/apis/batch/v1/namespaces/default/jobs/work"

// trouble is what becomes of the workload named work. Its pods are work-a and so on, the oldest first.
type trouble struct {
	status string
	pods   []string
	// events are the workload's, and warnings those of work-a, each with its reason before a colon.
	events, warnings []string
	want             string
}

var jobTroubles = map[string]trouble{
	"an image that cannot be pulled": {status: jobAtWork, pods: []string{podUnpulled}, want: "pod work-a: ImagePullBackOff: Back-off pulling image absent"},
	"an exit code":                   {status: jobGivenUp, pods: []string{podExited}, want: "backoff limit; pod work-a: main ended with 3 (Error) no such table"},
	"an exit code and a new attempt": {status: jobAtWork, pods: []string{podExited, podCreating}, want: "pod work-a: main ended with 3"},
	"two failures":                   {status: jobGivenUp, pods: []string{podExited, podEvicted}, want: "pod work-b: Evicted: The node was low on memory"},
	"no node":                        {status: jobAtWork, pods: []string{podUnplaced}, want: "pod work-a: 0/1 nodes are available"},
	"a crash loop":                   {status: jobAtWork, pods: []string{podLooping}, want: "pod work-a: main ended with 2 (Error)"},
	"a run between two crashes":      {status: jobAtWork, pods: []string{podRetrying}, want: "pod work-a: main ended with 2 (Error)"},
	"a pod that is refused":          {status: jobAtWork, events: []string{refusedPod}, want: "pods work-a is forbidden: exceeded quota"},
	"no end":                         {status: jobAtWork, pods: []string{podRunning, podSucceeded}, events: []string{refusedPod, createdPod}, want: "pod work-a: it is still running"},
	"a volume that is missing": {
		status: jobAtWork, pods: []string{podCreating}, warnings: []string{"FailedMount: secret tls not found"},
		want: "pod work-a: containers with unready status; its last warning is FailedMount: secret tls not found",
	},
	"a pod that went before the first look": {
		status: jobGivenUp, events: []string{refusedPod, createdPod}, warnings: []string{"BackOff: Back-off restarting failed container main"},
		want: "pod work-a: it has been deleted; its last warning is BackOff",
	},
}

func workload(kind, annotations string) string {
	version := map[string]string{"Pod": "v1", "Job": "batch/v1", "Deployment": "apps/v1", "StatefulSet": "apps/v1"}[kind]
	text := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: work, annotations: {%s}}\n", version, kind, annotations)
	if kind == "Pod" {
		return text
	}
	return text + "spec: {selector: {matchLabels: {app: work}}, template: {}}\n"
}

func podOf(index int, status string) object {
	return &unstructured.Unstructured{Object: fromYAML(fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {restartPolicy: OnFailure}, status: %s,
  metadata: {name: work-%c, namespace: default, labels: {app: work}, creationTimestamp: '2030-01-01T00:00:0%dZ'}}`, status, 'a'+index, index))}
}

// scene is a cluster in which a trouble befalls the one add-on, named a.
type scene struct {
	*testing.T
	api    *storeAPI
	config *rest.Config
	// reports has what the runs have waited for. Each also goes to heard.
	reports []string
	heard   func(string)
	// timeout is the add-on's. It is long unless the test is to wait it out.
	timeout string
}

func newScene(t *testing.T, tr trouble) *scene {
	s := &scene{T: t, heard: func(string) {}, timeout: "1m"}
	s.api, s.config = newStoreAPI(t)
	addEvents := func(about string, texts []string) {
		for _, text := range texts {
			reason, message, _ := strings.Cut(text, ": ")
			s.api.add(&unstructured.Unstructured{Object: fromYAML(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: e%03d, namespace: default},
  type: Warning, involvedObject: %s, reason: %s, message: %q}`, len(s.api.objects), about, reason, message))})
		}
	}
	s.api.made = func(o object) {
		if !strings.HasPrefix(o.GetName(), "work") {
			return
		}
		o.Object["status"] = fromYAML(tr.status)
		for i, status := range tr.pods {
			s.api.add(podOf(i, status))
		}
		addEvents("{uid: uid-work}", tr.events)
		addEvents("{kind: Pod, name: work-a}", tr.warnings)
	}
	return s
}

// apply does as the engine does, with a cluster of its own for each piece of work. With no add-on it removes the one there is.
func (s *scene) apply(addons ...Addon) error { return s.applyWithin(s.Context(), addons) }

// applyUntil ends the run at the report that has a text, and returns that report as the error.
func (s *scene) applyUntil(text string, addons ...Addon) error {
	ctx, cancel := context.WithCancelCause(s.Context())
	defer cancel(nil)
	s.heard = func(report string) {
		if strings.Contains(report, text) {
			cancel(errors.New(report))
		}
	}
	return s.applyWithin(ctx, addons)
}

func (s *scene) applyWithin(ctx context.Context, addons []Addon) error {
	report := func(text string) {
		s.reports = append(s.reports, text)
		s.heard(text)
	}
	open := func() *Cluster { return must(Open(s.config, addons, nil)) }
	if err := open().Apply(ctx, "a", nil, report); err != nil || len(addons) == 0 {
		return err
	}
	return open().Await(ctx, "a", report)
}

func (s *scene) chart(template string) Addon {
	return *loadChartOf(s.T, template, "timeout: "+s.timeout+", "+withSecret, newPassword)
}

func (s *scene) manifests(text string) Addon {
	return must(load(s.T, "{name: a, manifests: m, timeout: "+s.timeout+"}", map[string]string{"m": text}))[0]
}

func (s *scene) expectError(err error, want ...string) {
	s.Helper()
	expectShown(s.T, fmt.Sprint(err), want...)
	expectShown(s.T, strings.Join(s.reports, "\n"))
}

func TestAJobsTroubleIsNamed(t *testing.T) {
	for name, tr := range jobTroubles {
		sideBySide(t, name, func(t *testing.T) {
			s := newScene(t, tr)
			s.expectError(s.applyUntil(tr.want, s.manifests(workload("Job", ""))), "Job/default/work is not ready", tr.want)
		})
	}
}

func TestOtherWorkloadsTroubleIsNamed(t *testing.T) {
	for name, tr := range map[string]trouble{
		"StatefulSet whose pod is refused": {status: "{}", events: []string{refusedPod}, want: "exceeded quota"},
		"Deployment whose pod is refused":  {status: "{conditions: [{type: ReplicaFailure, status: 'True', message: no such account}]}", want: "; no such account"},
		"Deployment that crashes":          {status: "{}", pods: []string{podRunning, podLooping, podCreating}, want: "pod work-b: main ended with 2"},
	} {
		sideBySide(t, name, func(t *testing.T) {
			s := newScene(t, tr)
			s.expectError(s.applyUntil(tr.want, s.chart(workload(strings.Fields(name)[0], ""))), "/default/work is not ready", tr.want)
		})
	}
}

func TestACauseOutlivesItsPod(t *testing.T) {
	for name, annotations := range map[string]string{"of a Job": "", "of a hook": "helm.sh/hook: pre-install"} {
		for how, left := range map[string]string{"gone": "", "being deleted": podKilled} {
			sideBySide(t, name+" "+how, func(t *testing.T) {
				s := newScene(t, trouble{status: jobAtWork, pods: []string{podUnpulled}})
				if annotations != "" {
					s.timeout = helmTimeout
				}
				s.heard = func(text string) {
					if !strings.Contains(text, "ImagePullBackOff") {
						return
					}
					s.api.edit(func() {
						s.api.objects[workPath].Object["status"] = fromYAML(jobGivenUp)
						if s.api.drop("Pod"); left != "" {
							pod := podOf(0, left)
							pod.SetDeletionTimestamp(new(pod.GetCreationTimestamp()))
							s.api.add(pod)
						}
					})
				}
				s.expectError(s.apply(s.chart(workload("Job", annotations))), "backoff limit; pod work-a: ImagePullBackOff")
			})
		}
	}
}

// leaking is a trouble in which a pod quotes the annotation leak.
var leaking = trouble{
	status: jobGivenUp, want: "pod work-a: main ended with 3 (Error) cannot use (secret)",
	pods: []string{strings.Replace(podExited, "no such table", "cannot use "+base64.StdEncoding.EncodeToString([]byte(newPassword)), 1)},
}

const leak = "login: {{ b64enc .Values.login.password }} "

func TestAPodsCauseShowsNoSecret(t *testing.T) {
	tr := leaking
	tr.status = jobAtWork
	s := newScene(t, tr)
	a := s.chart(workload("Job", leak))
	s.expectError(s.applyUntil("cannot use", a), tr.want)
	expectShown(t, must(must(Open(s.config, []Addon{a}, nil)).Observe(t.Context()))["a"].Lacks, tr.want)
	s.api.edit(func() { s.api.objects[workPath].Object["status"] = fromYAML(jobGivenUp) })
	s.expectError(s.apply(a), "backoff limit; "+tr.want)
}

// sideBySide runs a subtest beside the others, since some of them wait out an add-on's timeout.
func sideBySide(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}
