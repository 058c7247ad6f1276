//go:build e2e

package rig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	writeProbe = "write-probe"
	appProbe   = "app-probe"
	// lookupProbe is followed by the name of a host.
	lookupProbe = "lookups-"
)

// StartProbe starts a pod that patches a ConfigMap ten times a second through the
// kubernetes Service, on a new connection each time, with a 5 s timeout and no retry.
func (k Kube) StartProbe(h Host) {
	k.rig.Helper()
	k.Run("create", "configmap", writeProbe)
	k.Run("create", "role", writeProbe, "--verb=patch", "--resource=configmaps")
	k.Run("create", "rolebinding", writeProbe, "--role="+writeProbe, "--serviceaccount=default:default")
	k.startProbe(writeProbe, h, "write", writeProbe)
}

// StopProbe deletes the write probe's pod.
func (k Kube) StopProbe() {
	k.rig.Helper()
	k.Run("delete", "daemonset", writeProbe, "--cascade=foreground")
}

// startProbe uses a DaemonSet, whose pod a drain and a rotation leave alone.
func (k Kube) startProbe(name string, h Host, args ...string) {
	k.rig.Helper()
	h.ImportWorkload()
	labels := map[string]string{"app": name}
	k.Apply(&appsv1.DaemonSet{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}, ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DaemonSetSpec{
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType},
		Selector:       &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			NodeSelector: map[string]string{corev1.LabelHostname: h.Name},
			Tolerations:  []corev1.Toleration{{Key: "node-role.kubernetes.io/control-plane", Operator: corev1.TolerationOpExists}},
			Containers:   []corev1.Container{{Name: "workload", Image: WorkloadImage, ImagePullPolicy: corev1.PullNever, Args: args}},
		}},
	}})
	k.rig.Eventually("the first attempt of "+name, func() error {
		if !strings.Contains(k.Try("logs", "--tail=1", "--selector=app="+name).Stdout, "ok ") {
			return errors.New("none has succeeded")
		}
		return nil
	})
}

// failure is an attempt of a probe, with the line that it logged.
type failure struct {
	began time.Time
	line  string
}

func (f failure) String() string { return f.began.Format("15:04:05.000 ") + f.line }

// attempts runs work, and returns how often a probe tried meanwhile, and its failures.
func (k Kube) attempts(name string, work func()) (total int, failures []failure) {
	r := k.rig
	r.Helper()
	from := time.Now()
	work()
	until := time.Now()
	k = r.Kube() // the CA may be another by now
	r.Eventually("the last attempt of "+name+" to end", func() error {
		failures, total = nil, 0
		var oldest, newest time.Time
		for line := range strings.Lines(k.Try("logs", "--tail=-1", "--selector=app="+name).Stdout) {
			var result string
			var millis int64
			// A kubelet that has not yet found its restarted containerd again answers with its complaint.
			if _, err := fmt.Sscan(line, &result, &millis); err != nil {
				return fmt.Errorf("its log has the line %q", line)
			}
			if newest = time.UnixMilli(millis); oldest.IsZero() {
				oldest = newest
			}
			if newest.Before(from) || newest.After(until) {
				continue
			}
			if total++; result != "ok" {
				failures = append(failures, failure{newest, line})
			}
		}
		if oldest.After(from) {
			r.Fatalf("%s was restarted, and its log begins at %v", name, oldest)
		}
		if !newest.After(until) {
			return errors.New("one may still time out")
		}
		return nil
	})
	return total, failures
}

// WithoutFailedWrite expects every write of the probe during work to succeed, but
// for one in flight when etcd's leader changes, which etcd drops. member is a
// host that stays in etcd throughout.
func (k Kube) WithoutFailedWrite(member Host, work func()) {
	r := k.rig
	r.Helper()
	term := func() int {
		type status struct{ Status struct{ RaftTerm int } }
		return Decode[[]status](r, member.Etcdctl("endpoint", "status", "--write-out=json").OK())[0].Status.RaftTerm
	}
	firstTerm := term()
	total, failures := k.attempts(writeProbe, work)
	handovers := term() - firstTerm
	r.Logf("%d of %d writes failed, with %d leader handovers: %s", len(failures), total, handovers, failures)
	if total == 0 || len(failures) > handovers {
		r.Errorf("more writes failed than %d leader handovers explain, or none was tried:\n%s", handovers, failures)
	}
}

// WritesFailOnlyDuring expects every write of the probe to succeed during work, but for those
// under way in one of the steps that excuses accepts. work returns the events of its run.
func (k Kube) WritesFailOnlyDuring(excuses func(Event) bool, work func() []Event) {
	r := k.rig
	r.Helper()
	const writeTimeout = 5 * time.Second
	var events []Event
	total, failures := k.attempts(writeProbe, func() { events = work() })
	r.Logf("%d of %d writes failed", len(failures), total)
	for _, start := range events {
		end := slices.IndexFunc(events, func(e Event) bool { return e.Step == start.Step && e.Kind == "done" })
		if start.Kind == "started" && end >= 0 && excuses(start) {
			failures = slices.DeleteFunc(failures, func(f failure) bool {
				return f.began.After(start.Time.Add(-writeTimeout)) && f.began.Before(events[end].Time)
			})
		}
	}
	if total == 0 || len(failures) > 0 {
		r.Errorf("writes failed at other times, or none was tried:\n%s", failures)
	}
}

// AlwaysAnswering expects an app of Replicate to answer every request that a pod
// on the host sends to its Service during work, ten a second.
func (k Kube) AlwaysAnswering(app string, from Host, work func()) {
	r := k.rig
	r.Helper()
	k.startProbe(appProbe, from, "poll", "http://"+k.Run("get", "service", app, "--output=jsonpath={.spec.clusterIP}"))
	total, failures := k.attempts(appProbe, work)
	r.Logf("%d of %d requests to %s failed: %s", len(failures), total, app, failures)
	if total == 0 || len(failures) > 0 {
		r.Errorf("the app did not always answer, or was never asked:\n%s", failures)
	}
	k.Run("delete", "daemonset", appProbe, "--cascade=foreground")
}

// StartLookups starts a pod on each host that looks the names up ten times a second, on a new socket each time and with no retry.
func (k Kube) StartLookups(names []string, hosts ...Host) {
	k.rig.Helper()
	for _, h := range hosts {
		k.startProbe(lookupProbe+h.Name, h, append([]string{"lookup"}, names...)...)
	}
}

// WithoutFailedLookup expects every lookup of the hosts' pods to succeed during work.
func (k Kube) WithoutFailedLookup(hosts []Host, work func()) {
	r := k.rig
	r.Helper()
	if len(hosts) == 0 {
		work()
		return
	}
	total, failures := k.attempts(lookupProbe+hosts[0].Name, func() { k.WithoutFailedLookup(hosts[1:], work) })
	r.Logf("%d of %d rounds of lookups on %s failed", len(failures), total, hosts[0].Name)
	if total == 0 || len(failures) > 0 {
		r.Errorf("lookups on %s failed, or none was tried:\n%s", hosts[0].Name, failures)
	}
}
