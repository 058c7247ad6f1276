package remote

import (
	"slices"
	"testing"
)

func TestATypedPasswordGoesToOneClusterOnly(t *testing.T) {
	w := newWorkstation(t)
	asked := w.answer("hunter2")
	target := w.newHost(t, func(h *host) { h.passwordOnly = true }).target
	var questions []int32
	for _, cluster := range []string{"prod", "prod", "staging"} {
		_, err := w.ForCluster(cluster).start(t.Context(), target)
		mentions(t, err, "password")
		questions = append(questions, asked.Load())
	}
	if !slices.Equal(questions, []int32{1, 1, 2}) {
		t.Errorf("after each login, so many questions had been asked: %v", questions)
	}
}

func TestClustersShareAJumpHost(t *testing.T) {
	w := newWorkstation(t)
	bastion, node := w.newHost(t, jumpHost), w.newHost(t)
	node.target.Jump = append(node.target.Jump, bastion.target)
	for _, cluster := range []string{"prod", "staging"} {
		_, err := w.ForCluster(cluster).start(t.Context(), node.target)
		must(t, err)
	}
	if got := bastion.logins.Load(); got != 1 {
		t.Errorf("the jump host saw %d logins", got)
	}
}
