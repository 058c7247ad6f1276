package survey

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/porttest"
)

func TestSurveyReadsTheSystemsTables(t *testing.T) {
	const (
		noSwap = "Filename\tType\tSize\tUsed\tPriority\n"
		fstab  = "# /old none swap sw\n/dev/sda1 / ext4 defaults 0 1\n/swap.img none swap\nUUID=1 none swap sw,noauto 0 0\n\n"
		v1     = "#subsys_name\thierarchy\tnum_cgroups\tenabled\ncpu\t2\t1\t1\nmemory\t3\t1\t0\npids\t0\t1\t1\n"
	)
	for name, c := range map[string]struct{ got, want any }{
		"swap in use":  {SwapAreas(noSwap+"/dev/zram0 partition 8 0 100\n", fstab), []string{"/dev/zram0"}},
		"swap at boot": {SwapAreas(noSwap, fstab), []string{"/swap.img in /etc/fstab"}},
		"no swap":      {SwapAreas(noSwap, ""), []string(nil)},
		"cgroup v1":    {controllers("", v1), []string{"cpu"}},
		"cgroup v2":    {controllers("cpu pids", v1), []string{"cpu", "pids"}},
		"nameservers": {
			nameservers("#nameserver 192.0.2.9\nsearch a\nnameserver\nnameserver\t::1\nnameserver 192.0.2.1 # office\n"),
			[]netip.Addr{netip.IPv6Loopback(), netip.MustParseAddr("192.0.2.1")},
		},
	} {
		if diff := cmp.Diff(c.want, c.got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAHeldPortAnswersUntilAnotherRunHasTheLock(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "lock")
	h, other := &HeldPorts{Lock: &hostfs.RunLock{Path: path}}, &hostfs.RunLock{Path: path}
	held := []netip.AddrPort{porttest.Reserve(t)}
	if got, _ := h.Listen(ctx, held); len(got) != 1 {
		t.Fatalf("it holds %v", got)
	}
	self, _ := os.Executable()
	found, err := listeners([]uint16{held[0].Port()})
	if diff := cmp.Diff([]state.Listener{{Port: held[0].Port(), PID: os.Getpid(), Program: self}}, found); err != nil || diff != "" {
		t.Errorf("the listeners: %v\n%s", err, diff)
	}
	if knocks, err := Knock(ctx, held); err != nil || knocks[0] != (state.Knock{}) {
		t.Errorf("a knock at the held port: %+v, %v", knocks, err)
	}

	if holder, err := other.Take(ctx, state.Holder{}); holder != nil || err != nil {
		t.Fatal(holder, err)
	}
	t.Cleanup(func() { _ = other.Release() }) // its folder goes with the test
	if got, _ := h.Listen(ctx, held); len(got) != 0 {
		t.Errorf("under another's lock it holds %v", got)
	}
	if knocks, err := Knock(ctx, held); err != nil || !knocks[0].Refused {
		t.Errorf("a knock at the released port: %+v, %v", knocks, err)
	}
}

func FuzzSystemTables(f *testing.F) {
	f.Add("#subsys\ncpu 1 2 1\n/swapfile none swap sw,noauto\n/dev/a none swap\nnameserver fe80::1%eth0\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range []int{len(controllers("", text)), len(SwapAreas("", text)), len(SwapAreas(text, "")), len(nameservers(text))} {
			if found > strings.Count(text, "\n")+1 {
				t.Errorf("found %d entries, more than there are lines", found)
			}
		}
	})
}
