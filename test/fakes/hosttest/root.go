//go:build linux

package hosttest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// isolatedVariable is set in the process that Isolate starts.
const isolatedVariable = "SLIPWAY_TEST_ISOLATED"

// Isolate runs the body of a top-level test in a process of its own, in which NewRoot may be called. For anyone but root
// that takes a user namespace, and the test is skipped on a system that allows none.
func Isolate(t *testing.T, body func()) {
	if os.Getenv(isolatedVariable) != "" {
		body()
		return
	}
	cmd := exec.CommandContext(t.Context(), Must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	if os.Geteuid() != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
	switch out, err := cmd.CombinedOutput(); {
	case cmd.Process == nil && cmd.SysProcAttr != nil, err == nil && strings.Contains(string(out), "--- SKIP"):
		t.Skipf("the test cannot have a root folder of its own: %v\n%s", err, out)
	case err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()):
		t.Fatalf("in its own process: %v\n%s", err, out)
	}
}

// NewRoot makes an empty temporary folder the root until the test ends. It is for code that uses the paths of package layout.
func NewRoot(t *testing.T) Dir {
	if os.Getenv(isolatedVariable) == "" {
		t.Fatal("the root is the whole process's, so the test must use Isolate")
	}
	d, outer := NewDir(t), Must(os.Open("/"))
	t.Chdir(d.Root)
	err := syscall.Chroot(".")
	if errors.Is(err, syscall.EPERM) {
		t.Skip("chroot is not allowed")
	}
	d.OK(err)
	t.Cleanup(func() { d.OK(errors.Join(outer.Chdir(), syscall.Chroot("."), outer.Close())) })
	return Dir{t, "/"}
}

// KillAnywhere runs a subtest for each sync to disk that some work makes, and a last one in which the work ends. The subtest
// passes its work to try, which ends it at that sync as a kill would. fsync points to hostfs.Fsync, which this package
// cannot import.
func KillAnywhere(t *testing.T, fsync *func(*os.File) error, subtest func(t *testing.T, try func(work func() error))) {
	type kill struct{}
	for n, killed := 1, true; killed && !t.Failed(); n++ {
		killed = false
		t.Run(fmt.Sprint("sync ", n), func(t *testing.T) {
			subtest(t, func(work func() error) {
				original, left := *fsync, n
				*fsync = func(*os.File) error {
					if left--; left == 0 {
						panic(kill{})
					}
					return nil
				}
				defer func() {
					*fsync = original
					if cause := recover(); cause != nil {
						if _, killed = cause.(kill); !killed {
							panic(cause)
						}
					}
				}()
				if err := work(); err != nil || n == 1 {
					t.Fatalf("the work failed, or synced nothing: %v", err)
				}
			})
		})
	}
}
