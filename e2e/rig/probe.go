//go:build e2e

package rig

import (
	"errors"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const probeName = "write-probe"

// StartProbe starts a pod that patches a ConfigMap ten times a second through the
// kubernetes Service, on a new connection each time, with a 5 s timeout and no retry.
func (k Kube) StartProbe(h Host) {
	k.rig.Helper()
	k.Run("create", "configmap", probeName)
	k.Run("create", "role", probeName, "--verb=patch", "--resource=configmaps")
	k.Run("create", "rolebinding", probeName, "--role="+probeName, "--serviceaccount=default:default")
	k.Serve(probeName, h, func(pod *corev1.PodSpec) { pod.Containers[0].Args = []string{"write", probeName} })
	k.rig.Eventually("the probe's first write", func() error {
		if !strings.Contains(k.Try("logs", "--tail=1", probeName).Stdout, "ok ") {
			return errors.New("none has succeeded")
		}
		return nil
	})
}

// StopProbe deletes the probe's pod.
func (k Kube) StopProbe() {
	k.rig.Helper()
	k.Run("delete", "pod", probeName)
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
	firstTerm, from := term(), time.Now()
	work()
	until, handovers := time.Now(), term()-firstTerm

	var failures []string
	total := 0
	r.Eventually("the last write to end", func() error {
		failures, total = nil, 0
		var newest time.Time
		for line := range strings.Lines(k.Try("logs", probeName).Stdout) {
			fields := strings.Fields(line)
			millis, err := strconv.ParseInt(fields[1], 10, 64)
			r.NoError(err)
			if newest = time.UnixMilli(millis); newest.Before(from) || newest.After(until) {
				continue
			}
			if total++; fields[0] != "ok" {
				failures = append(failures, newest.Format("15:04:05.000 ")+line)
			}
		}
		if !newest.After(until) {
			return errors.New("one may still time out")
		}
		return nil
	})
	r.Logf("%d of %d writes failed, with %d leader handovers\n%s", len(failures), total, handovers, strings.Join(failures, ""))
	if total == 0 || len(failures) > handovers {
		r.Error("more writes failed than leader handovers explain, or none was tried")
	}
}
