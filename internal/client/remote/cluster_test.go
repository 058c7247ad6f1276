package remote

import (
	"net"
	"slices"
	"sync/atomic"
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

func TestALoginDoesNotWaitForAnotherClustersDeadHost(t *testing.T) {
	w, knocked := newWorkstation(t), make(chan struct{})
	dead := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { close(knocked); silence(conn) })
	var givenUp atomic.Bool
	go func() {
		_, _ = w.ForCluster("dead").start(t.Context(), targetAt(dead, w.keyFile))
		givenUp.Store(true)
	}()
	<-knocked
	// A host that hangs up is tried again once no other login is under way.
	var tries atomic.Int32
	crowded := listen(t, "tcp", "127.0.0.1:0", func(net.Conn) { tries.Add(1) })
	_, err := w.ForCluster("prod").start(t.Context(), targetAt(crowded, w.keyFile))
	if err == nil || tries.Load() != 2 || givenUp.Load() {
		t.Errorf("got %v after %d tries; it waited for the dead host: %v", err, tries.Load(), givenUp.Load())
	}
}
