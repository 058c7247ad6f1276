package bundle

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/output"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// unknownVersion is the version of a CNI plugin that was built without one, as
// those of several distributions are. Its digest still identifies it.
const unknownVersion = "unknown"

const askTimeout = time.Minute

// versionPattern leaves out a suffix such as "+unknown" or "-rc.1".
var versionPattern = regexp.MustCompile(`(?:^|[\sv-])(\d+\.\d+(?:\.\d+)?)`)

// An asker runs a program and returns what it prints.
type asker func(ctx context.Context, file string, args ...string) (string, error)

func versionArgs(name string) []string {
	switch name {
	case release.Kubectl:
		return []string{"version", "--client"}
	case etcdctl:
		return []string{"version"}
	case release.ContainerdShim, release.Pause:
		return []string{"-v"}
	}
	return []string{"--version"}
}

// detectVersion asks the program, since Kubernetes leaves its version out of
// Go's build information.
func detectVersion(ctx context.Context, ask asker, name, file string) (string, error) {
	args := versionArgs(name)
	command := name + " " + strings.Join(args, " ")
	output, err := ask(ctx, file, args...)
	if err != nil {
		return "", fmt.Errorf("`%s` failed: %w", command, err)
	}
	if slices.Contains(release.CNIPlugins(), name) {
		return pluginVersion(file, output), nil
	}
	if m := versionPattern.FindStringSubmatch(output); m != nil {
		return m[1], nil
	}
	return "", fmt.Errorf("`%s` printed no version: %q", command, firstLine(output))
}

// pluginVersion reads only the first line: the second lists versions of the
// CNI protocol.
func pluginVersion(file, output string) string {
	if m := versionPattern.FindStringSubmatch(firstLine(output)); m != nil {
		return m[1]
	}
	if info, err := buildinfo.ReadFile(file); err == nil {
		if m := versionPattern.FindStringSubmatch(info.Main.Version); m != nil {
			return m[1]
		}
	}
	return unknownVersion
}

func runProgram(ctx context.Context, file string, args ...string) (string, error) {
	// A bare name would be looked up in PATH.
	file, err := filepath.Abs(file)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, file, args...)
	// ETCD_* and CNI_* variables change what these programs do.
	cmd.Env = []string{}
	cmd.WaitDelay = time.Second
	var printed output.Head
	cmd.Stdout, cmd.Stderr = &printed, &printed
	err = cmd.Run()
	switch {
	case err == nil:
		return printed.String(), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("no answer within %s", askTimeout)
	case errors.Is(err, syscall.ENOEXEC):
		return "", errors.New("this machine cannot run it: create the bundle on Linux with the hosts' architecture")
	case errors.Is(err, fs.ErrPermission):
		return "", errors.New("it is not executable: run chmod +x on it")
	case printed.String() != "":
		return "", fmt.Errorf("%w: %s", err, firstLine(printed.String()))
	}
	return "", withoutPath(err)
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return fmt.Sprintf("%.200s", line)
}
