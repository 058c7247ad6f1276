package addon

import (
	"strings"
	"testing"
)

const (
	deletedHook = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed"
	// helmTimeout ends Helm's wait for a hook that does not end, or whose end the silent watches keep from it.
	helmTimeout = "1s"
)

func (s *scene) expectNoPod() {
	s.Helper()
	s.api.edit(func() {
		for at, o := range s.api.objects {
			if o.GetKind() == "Pod" {
				s.Errorf("the delete policy has left %s", at)
			}
		}
	})
}

func TestAHookJobsTroubleIsNamed(t *testing.T) {
	for name, tr := range jobTroubles {
		sideBySide(t, name, func(t *testing.T) {
			s := newScene(t, tr)
			outcome := "the hook Job/default/work has failed"
			if tr.status == jobAtWork {
				s.timeout, outcome = helmTimeout, "gave up after 1s: the hook Job/default/work has not finished"
			}
			s.expectError(s.apply(s.chart(workload("Job", deletedHook))), "pre-install", outcome, tr.want)
			s.expectNoPod()
		})
	}
}

func TestAHookPodsTroubleIsNamed(t *testing.T) {
	for want, status := range map[string]string{
		"has failed; pod work: main ended with 3":         podExited,
		"has not finished; pod work: ImagePullBackOff":    podUnpulled,
		"has not finished; pod work: it is still running": podRunning,
	} {
		sideBySide(t, want, func(t *testing.T) {
			s := newScene(t, trouble{status: status})
			s.timeout = helmTimeout
			s.expectError(s.apply(s.chart(workload("Pod", deletedHook))), "the hook Pod/default/work "+want)
			s.expectNoPod()
		})
	}
}

func TestAHookThatSucceedsLetsTheChartIn(t *testing.T) {
	s := newScene(t, trouble{status: jobDone, pods: []string{podExited, podSucceeded}})
	if err := s.apply(s.chart(workload("Job", deletedHook) + "---\n" + configMap)); err != nil {
		t.Fatal(err)
	}
	s.api.edit(func() {
		if s.api.objects["/api/v1/namespaces/default/configmaps/a"] == nil {
			t.Error("the chart's ConfigMap was not made")
		}
	})
}

func TestTheHookOfAnUpgradeIsNamedWithoutItsSecret(t *testing.T) {
	s := newScene(t, leaking)
	if err := s.apply(s.chart(configMap)); err != nil {
		t.Fatal(err)
	}
	hook := strings.Replace(workload("Job", "helm.sh/hook: post-upgrade, "+leak), "name: work", "name: work-{{ .Release.Revision }}", 1)
	s.expectError(s.apply(s.chart(configMap+"---\n"+hook)), "the hook Job/default/work-2 has failed", leaking.want)
}

func TestTheHookOfARemovalIsNamedWithoutItsSecret(t *testing.T) {
	s := newScene(t, leaking)
	if err := s.apply(s.chart(workload("Job", "helm.sh/hook: pre-delete, "+leak))); err != nil {
		t.Fatal(err)
	}
	s.expectError(s.apply(), "the hook Job/default/work has failed", leaking.want)
}
