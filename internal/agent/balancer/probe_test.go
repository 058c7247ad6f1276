package balancer

import (
	"crypto/x509"
	"net"
	"net/http/httptest"
	"testing"
	"time"
)

func trusting(s *httptest.Server) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	return roots
}

func wantFinding(t *testing.T, what string, got finding, state State, answers bool) {
	t.Helper()
	if got.state != state || got.answers != answers {
		t.Errorf("%s is %+v, want %s with answers %v", what, got, state, answers)
	}
}

func TestProbe(t *testing.T) {
	a := newAPIServer(t, true)
	roots := trusting(a.Server)
	p := prober{url: a.URL + "/readyz", timing: patient}
	defer p.close()
	wantFinding(t, "a ready server", p.probe(t.Context(), roots), Ready, true)
	wantFinding(t, "a server whose CA was dropped", p.probe(t.Context(), x509.NewCertPool()), Unreachable, true)

	a.ready.Store(false)
	for check, answers := range map[string]bool{
		"etcd": false, "etcd-readiness": false,
		"etcd-override-0": true, "shutdown": true, "kms-providers": true, "poststarthook/rbac/bootstrap-roles": true,
	} {
		a.checks.Store(new("[+]ping ok\n[-]" + check + " failed: reason withheld\nreadyz check failed"))
		wantFinding(t, "a server that fails "+check, p.probe(t.Context(), roots), NotReady, answers)
	}

	p.close()
	a.Close()
	wantFinding(t, "a closed port", p.probe(t.Context(), roots), NotReady, false)
}

// A server that is starting binds its port long before it serves, and the kernel accepts for one that hangs.
func TestProbeOfASilentServer(t *testing.T) {
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	p := prober{url: "https://" + silent.Addr().String(), timing: timing{probe: 10 * time.Millisecond, lateProbe: 20 * time.Millisecond}}
	defer p.close()
	var last finding
	for range missLimit + 1 {
		last = p.probe(t.Context(), x509.NewCertPool())
		wantFinding(t, "it", last, Unreachable, false)
	}
	if last.slow {
		t.Error("it still passes for slow")
	}
	eventually(t, "it passes for slow until it has had the longer limit", func() bool {
		p.misses = 0
		return p.probe(t.Context(), x509.NewCertPool()).slow
	})
}

func TestASlowServerIsALastResort(t *testing.T) {
	a := newAPIServer(t, true)
	roots := trusting(a.Server)
	p := prober{url: a.URL + "/readyz", timing: patient}
	defer p.close()
	wantFinding(t, "a prompt server", p.probe(t.Context(), roots), Ready, true)

	// Without any time for a prompt answer, each one on the kept connection is late.
	p.timing.probe, p.misses = 0, missLimit
	seen := p.probe(t.Context(), roots)
	if wantFinding(t, "a late server", seen, Unreachable, true); !seen.slow {
		t.Error("it does not pass for slow")
	}
}
