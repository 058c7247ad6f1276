package process

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestAProbeNamesTheFailedCheck(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/readyz" {
			http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed", http.StatusInternalServerError)
			return
		}
		hosttest.Must(io.WriteString(w, "cp1\nw1\n"))
	}))
	defer server.Close()
	if got := hosttest.Must(new(prober).probe(t.Context(), server.URL+"/healthz")); !slices.Equal(got, []string{"cp1", "w1"}) {
		t.Errorf("got %q", got)
	}
	_, err := new(prober).probe(t.Context(), server.URL+"/readyz")
	hosttest.WantError(t, err, "/readyz answers 500: etcd failed")
}

// etcd lists its checks in no fixed order, and gives each failure's cause.
func TestEtcdIsCorruptOnlyByItsOwnCheck(t *testing.T) {
	for page, want := range map[string]bool{
		"[-]data_corruption failed: alarm activated: CORRUPT\n[+]serializable_read ok":                              true,
		"[-]linearizable_read failed: context canceled\n[-]data_corruption failed: alarm activated: CORRUPT":        true,
		"[+]data_corruption ok\n[-]serializable_read failed: open /srv/corrupt-disk/member/snap/db: no such device": false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, page, http.StatusServiceUnavailable)
		}))
		t.Cleanup(server.Close)
		etcd := inventory.ProcessEntry{Runner: state.Runner{Probe: state.Probe{Only: true, URL: server.URL + "/readyz"}}}
		if found, _ := new(Supervisor).inspect(t.Context(), etcd, containerd.PodList{}); found.Healthy || found.Corrupt != want {
			t.Errorf("%q gives %+v", page, found.Process)
		}
	}
}
