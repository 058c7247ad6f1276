package balancer

import (
	"log/slog"
	"testing"
	"time"
)

// scene is a pool of backends a, b and c with a clock of its own.
type scene struct {
	*pool
	byName map[string]*backend
	now    time.Time
}

func newScene(prefer string, ready ...string) *scene {
	limits := timing{grace: time.Second, stranded: time.Minute}
	s := &scene{pool: newPool(limits, slog.New(slog.DiscardHandler)), byName: map[string]*backend{}, now: time.Unix(1, 0)}
	for _, b := range s.configure([]string{"a", "b", "c"}, prefer) {
		s.byName[b.address] = b
	}
	for _, name := range ready {
		s.see(name, Ready)
	}
	return s
}

func (s *scene) see(name string, states ...State) {
	for _, state := range states {
		s.observe(s.byName[name], finding{state: state, answers: true}, s.now)
	}
}

// seeMute is see for a backend that cannot answer.
func (s *scene) seeMute(name string, states ...State) {
	for _, state := range states {
		s.observe(s.byName[name], finding{state: state}, s.now)
	}
}

// connect returns where a new connection goes, and its closed flag.
func (s *scene) connect(lastResort bool) (address string, closed *bool) {
	closed = new(bool)
	if l := s.claim(nil, lastResort, func() { *closed = true }); l != nil {
		address = l.backend.address
	}
	return address, closed
}

func TestChoice(t *testing.T) {
	for name, tc := range map[string]struct {
		ready      []string
		then       func(*scene)
		lastResort bool
		want       string
	}{
		"the preferred one":    {ready: []string{"a", "b", "c"}, want: "a"},
		"another if not ready": {ready: []string{"a", "b"}, then: func(s *scene) { s.see("a", NotReady) }, want: "b"},
		"none before a probe":  {want: ""},
		"one miss is forgiven": {ready: []string{"a", "b"}, then: func(s *scene) { s.see("a", Unreachable, Ready, Unreachable) }, want: "a"},
		"two in a row are not": {ready: []string{"a", "b"}, then: func(s *scene) { s.see("a", Unreachable, Unreachable) }, want: "b"},
		"a failed dial demotes": {ready: []string{"a", "b"}, want: "b", then: func(s *scene) {
			s.release(s.claim(nil, false, nil), true)
		}},
		"until the next good probe": {ready: []string{"a", "b"}, want: "a", then: func(s *scene) {
			s.release(s.claim(nil, false, nil), true)
			s.see("a", Ready)
		}},
		"the fallback takes a live host first": {lastResort: true, want: "c", then: func(s *scene) {
			s.see("a", Unreachable, Unreachable)
			s.see("b", Unreachable, Unreachable)
			s.see("c", NotReady)
		}},
		"or else a slow one": {lastResort: true, want: "b", then: func(s *scene) {
			s.seeMute("a", NotReady)
			s.see("b", Unreachable, Unreachable)
		}},
		"but none that is mute or unknown": {ready: []string{"a", "b"}, lastResort: true, want: "", then: func(s *scene) {
			s.seeMute("a", NotReady)
			s.seeMute("b", Unreachable, Unreachable)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene("a", tc.ready...)
			if tc.then != nil {
				tc.then(s)
			}
			for range 10 {
				if got, _ := s.connect(tc.lastResort); got != tc.want {
					t.Fatalf("went to %q, want %q", got, tc.want)
				}
			}
		})
	}
}

func TestLeastConnections(t *testing.T) {
	s := newScene("", "a")
	for range 4 {
		s.connect(false)
	}
	s.see("b", Ready)
	s.see("c", Ready)
	for range 8 {
		s.connect(false)
	}
	for _, b := range s.status() {
		if b.Connections != 4 {
			t.Errorf("%s has %d connections, want 4", b.Address, b.Connections)
		}
	}
}

func TestEviction(t *testing.T) {
	type step struct {
		after      time.Duration
		backend    string
		seen       State
		wantClosed bool
	}
	for name, steps := range map[string][]step{
		"a shutdown gets its grace": {
			{0, "b", Ready, false}, {0, "a", NotReady, false},
			{999 * time.Millisecond, "a", NotReady, false}, {time.Millisecond, "b", Ready, true},
		},
		"a dead host gets none": {
			{0, "b", Ready, false}, {0, "a", Unreachable, false}, {0, "a", Unreachable, true},
		},
		"recovery resets the grace": {
			{0, "b", Ready, false}, {0, "a", NotReady, false}, {time.Second / 2, "a", Ready, false},
			{time.Hour, "a", NotReady, false},
		},
		"not until there is somewhere to go": {
			{0, "a", Unreachable, false}, {0, "a", Unreachable, false}, {time.Hour, "a", NotReady, false},
			{time.Hour, "b", Ready, false}, {time.Second, "b", Ready, true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene("a", "a")
			_, closed := s.connect(false)
			for i, step := range steps {
				s.now = s.now.Add(step.after)
				s.see(step.backend, step.seen)
				if *closed != step.wantClosed {
					t.Fatalf("step %d: closed is %v", i, *closed)
				}
			}
		})
	}
}

func TestOnlyAControlPlaneLeavesAMuteBackendForNone(t *testing.T) {
	for prefer, wantClosed := range map[string]bool{"b": true, "": false} {
		s := newScene(prefer, "a")
		_, closed := s.connect(false)
		after := func(d time.Duration, see func(string, ...State)) {
			s.now = s.now.Add(d)
			see("a", NotReady)
		}
		after(0, s.seeMute)
		after(59*time.Second, s.see)
		after(time.Hour, s.seeMute)
		if after(59*time.Second, s.seeMute); *closed {
			t.Errorf("with the preference %q, a short outage closed the connection", prefer)
		}
		if after(time.Second, s.seeMute); *closed != wantClosed {
			t.Errorf("with the preference %q, closed is %v", prefer, *closed)
		}
	}
}

func TestRemovedBackendIsNoLongerProbed(t *testing.T) {
	s := newScene("", "a", "b")
	if added := s.configure([]string{"b", "d", "d"}, ""); len(added) != 1 || added[0].address != "d" {
		t.Errorf("added %v, want only d", added)
	}
	if s.observe(s.byName["a"], finding{state: Ready}, s.now) {
		t.Error("a is still in the pool")
	}
	if got, _ := s.connect(false); got != "b" {
		t.Errorf("went to %q, want b, which kept its state", got)
	}
}

func TestASlowBackendKeepsItsConnectionsAndGetsNoNewOnes(t *testing.T) {
	s := newScene("a", "a", "b")
	_, closed := s.connect(false)
	for range 2 * missLimit {
		s.now = s.now.Add(time.Hour)
		s.observe(s.byName["a"], finding{state: Unreachable, answers: true, slow: true}, s.now)
	}
	if next, _ := s.connect(false); *closed || next != "b" {
		t.Errorf("the old connection was closed: %v, and a new one went to %q", *closed, next)
	}
	if s.seeMute("a", Unreachable); !*closed {
		t.Error("the connection outlasted its server's silence")
	}
}
