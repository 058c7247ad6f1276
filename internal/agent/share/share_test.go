package share

import (
	"io"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

var content = strings.Repeat("a program ", 100_000)

func newStore(t *testing.T) *Store {
	s := &Store{Dir: t.TempDir(), DiskOf: func(string) (state.Disk, bool) { return state.Disk{Size: 100 << 30, Free: 10 << 30}, true }}
	t.Cleanup(s.Clear)
	return s
}

func request(text string, from *agentapi.Offer) agentapi.KeepRequest {
	blob := release.Blob{Digest: state.Digest([]byte(text)), Size: int64(len(text))}
	return agentapi.KeepRequest{Blob: blob, At: netip.MustParseAddrPort("127.0.0.1:0"), From: from}
}

func keep(t *testing.T, s *Store, text string, from *agentapi.Offer) agentapi.Offer {
	t.Helper()
	body := strings.NewReader("")
	if from == nil {
		body.Reset(text)
	}
	kept, err := s.Keep(t.Context(), request(text, from), body)
	if err != nil || kept.Obstacle != "" {
		t.Fatal(err, kept.Obstacle)
	}
	return kept.Offer
}

func TestABlobGoesFromHostToHostAndLeavesNoFile(t *testing.T) {
	first, second, third := newStore(t), newStore(t), newStore(t)
	offer := keep(t, third, content, new(keep(t, second, content, new(keep(t, first, content, nil)))))
	blob, err := third.Open(offer.Ticket)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(blob); err != nil || string(got) != content {
		t.Errorf("got %d bytes, and %v", len(got), err)
	}
	if files, err := os.ReadDir(third.Dir); err != nil || len(files) > 0 {
		t.Errorf("the folder has %v, and %v", files, err)
	}
}

func TestWhatIsNotTheOfferedBlobIsRefused(t *testing.T) {
	holder, stranger, ended := newStore(t), newStore(t), newStore(t)
	good, other := keep(t, holder, content, nil), keep(t, holder, strings.ToUpper(content), nil)
	strangers, over := keep(t, stranger, content, nil), keep(t, ended, content, nil)
	ended.Clear()
	for want, offer := range map[string]agentapi.Offer{
		"arrived with SHA-256": other,
		"receive a blob: EOF":  {At: good.At, Certificate: good.Certificate, Ticket: strangers.Ticket},
		"unknown authority":    {At: strangers.At, Certificate: good.Certificate, Ticket: strangers.Ticket},
		"connection refused":   over,
	} {
		// The holder listens already, and so cannot be given the port that has become free.
		if _, err := holder.Keep(t.Context(), request(content, &offer), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := ended.Open(over.Ticket); err == nil {
		t.Error("a blob has outlasted its run")
	}
}

func TestAHostThatCannotKeepACopySaysWhy(t *testing.T) {
	nearEviction, portInUse := request(content, nil), request(content, nil)
	nearEviction.EvictsBelow, portInUse.At = state.Reserve{Percent: 9}, keep(t, newStore(t), content, nil).At
	for want, req := range map[string]agentapi.KeepRequest{"too full": nearEviction, "in use": portInUse} {
		if kept, err := newStore(t).Keep(t.Context(), req, nil); err != nil || !strings.Contains(kept.Obstacle, want) {
			t.Errorf("got %+v and %v, want %s", kept, err, want)
		}
	}
}
