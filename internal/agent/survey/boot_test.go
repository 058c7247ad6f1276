package survey

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestAKernelThatWasInstalledAfterTheBootIsNoticed(t *testing.T) {
	const pause = 100 * time.Millisecond // more than the kernel's clocks round off
	r := hosttest.NewDir(t)
	install := func(name string) {
		built := time.Unix(1e9, 0)
		r.OK(os.WriteFile(r.Path(name), nil, 0o644))
		r.OK(os.Chtimes(r.Path(name), built, built))
	}
	install("vmlinuz-1")
	time.Sleep(pause)
	standsForInit := exec.CommandContext(t.Context(), "sleep", "60")
	r.OK(standsForInit.Start())
	t.Cleanup(func() { _ = standsForInit.Wait() })
	time.Sleep(pause)

	booted, known := startOf(standsForInit.Process.Pid)
	kernels := []string{r.Path("vmlinuz-*")}
	if !known || installedSince(booted, kernels) {
		t.Fatalf("a kernel from before the boot at %v asks for a reboot", booted)
	}
	if install("vmlinuz-2"); !installedSince(booted, kernels) {
		t.Errorf("a kernel from after the boot at %v does not", booted)
	}
}
