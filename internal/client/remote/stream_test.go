package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// bothWays runs a test directly and through a jump host. first is the hop
// nearest to the workstation.
func bothWays(t *testing.T, test func(t *testing.T, w *workstation, first *host, target clusterfile.SSH)) {
	t.Run("direct", func(t *testing.T) {
		w := newWorkstation(t)
		h := w.newHost(t)
		test(t, w, h, h.target)
	})
	t.Run("jump", func(t *testing.T) {
		w := newWorkstation(t)
		target, jump := w.newHost(t).target, w.newHost(t, jumpHost)
		target.Jump = clusterfile.Jumps{jump.target}
		test(t, w, jump, target)
	})
}

func TestStreamOutlivesContextAndCarriesBulk(t *testing.T) {
	bothWays(t, func(t *testing.T, w *workstation, _ *host, target clusterfile.SSH) {
		ctx, cancel := context.WithCancel(t.Context())
		stream, err := w.start(ctx, target)
		cancel()
		must(t, err)
		expect(t, stream, "first bytes\n")
		send(t, stream, "echo\n")

		sent, got := make([]byte, 16<<20), make([]byte, 16<<20)
		_, _ = rand.Read(sent)
		go func() { _, _ = stream.Write(sent) }()
		_, err = io.ReadFull(stream, got)
		must(t, err)
		if !bytes.Equal(got, sent) {
			t.Error("other bytes came back")
		}
	})
}

func TestNodeAgentExits(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)

	stream := w.open(t, h.target)
	send(t, stream, "exit\n")
	_, err := io.ReadAll(stream)
	must(t, err)

	stream = w.open(t, h.target)
	send(t, stream, "crash\n")
	_, err = io.ReadAll(stream)
	mentions(t, err, "exit status 2", "5000\npanic: out of ideas")
	if len(err.Error()) > 200 {
		t.Error("the error holds more than the last lines")
	}
	_, err = stream.Write([]byte("more"))
	mentions(t, err, "out of ideas")
}

func TestCutConnection(t *testing.T) {
	bothWays(t, func(t *testing.T, w *workstation, first *host, target clusterfile.SSH) {
		stream := w.open(t, target)
		first.cut()
		_, err := io.ReadAll(stream)
		mentions(t, err, "the connection was lost")
		w.open(t, target)
	})
}

func TestCloseReleasesCallersOfADeadPeer(t *testing.T) {
	bothWays(t, func(t *testing.T, w *workstation, first *host, target clusterfile.SSH) {
		stream := w.open(t, target)
		first.freeze(t)
		ended := make(chan error)
		go func() {
			_, err := stream.Write(make([]byte, 16<<20))
			ended <- err
		}()
		go func() {
			_, err := io.ReadAll(stream)
			ended <- err
		}()
		must(t, stream.Close())
		for range 2 {
			if err := <-ended; !errors.Is(err, net.ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
		must(t, stream.Close())
	})
}

func TestClosedDialer(t *testing.T) {
	bothWays(t, func(t *testing.T, w *workstation, _ *host, target clusterfile.SSH) {
		stream := w.open(t, target)
		must(t, w.Close())
		_, err := io.ReadAll(stream)
		mentions(t, err, "the connection was lost")
		_ = w.refuse(t, target, "closed")
	})
}
