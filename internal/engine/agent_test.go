package engine

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

var errDiskFull = errors.New("the disk is full")

// blankHost is a Dialer for one host, on which every change fails.
type blankHost struct {
	// cuts is how many connections end at their first change.
	cuts int
	// refusals are the ends of the logins after the first.
	refusals []error
	// strangers are who has the lock at each attempt after the first.
	strangers []*state.Holder
	// visitors enter the history at the second login.
	visitors []state.Run

	mu      sync.Mutex // covers all
	logins  int
	history []state.Run
	// stored is the last history that a run has sent.
	stored []state.Run
	// calls has those of the newest connection, without repeats in a row.
	calls []string
}

func shift[T any](list *[]T) (first T) {
	if len(*list) > 0 {
		first, *list = (*list)[0], (*list)[1:]
	}
	return first
}

func (h *blankHost) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.logins++
	login := h.logins
	if login > 1 {
		if err := shift(&h.refusals); err != nil {
			return nil, err
		}
		h.history = append(h.history, h.visitors...)
	}
	h.calls = nil
	note := func(call string) (unlock func()) {
		if h.mu.Lock(); login == h.logins {
			h.calls = slices.Compact(append(h.calls, call))
		}
		return h.mu.Unlock
	}
	near, far := net.Pipe()
	s := agentapi.NewServer(func() bool { return true })
	agentapi.Observe.Handle(s, func(context.Context, agentapi.ObserveRequest) (*state.Host, error) {
		defer note("observe")()
		return state.NewHost(time.Now(), state.System{
			Hostname: node.Name, MachineID: node.Name, Arch: "amd64", Addresses: []netip.Addr{node.IP()}, Systemd: true, CgroupV2: true,
		}), nil
	})
	agentapi.Lock.Handle(s, func(context.Context, state.Holder) (*state.Holder, error) {
		defer note("lock")()
		if login == 1 {
			return nil, nil
		}
		return shift(&h.strangers), nil
	})
	agentapi.History.Handle(s, func(context.Context, agentapi.None) ([]state.Run, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.history, nil
	})
	agentapi.PutHistory.Handle(s, func(_ context.Context, runs []state.Run) (agentapi.None, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.stored = runs
		return agentapi.None{}, nil
	})
	change := func() error {
		defer note("change")()
		if login <= h.cuts {
			_ = far.Close()
		}
		return errDiskFull
	}
	failWith(s, agentapi.SetKernel, change)
	failWith(s, agentapi.PutFiles, change)
	failWith(s, agentapi.PutBinary, change)
	failWith(s, agentapi.KeepAgent, change)
	go func() { _ = s.Serve(context.WithoutCancel(ctx), far) }()
	return agentapi.NewClient(near)
}

func failWith[Request any](s *agentapi.Server, method agentapi.Method[Request, agentapi.None], fail func() error) {
	method.HandleCall(s, func(_ context.Context, _ Request, call *agentapi.Call) (agentapi.None, error) {
		_, _ = io.Copy(io.Discard, call.Body)
		return agentapi.None{}, fail()
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
