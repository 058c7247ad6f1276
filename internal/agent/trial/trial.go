// Package trial runs a program once with new settings, away from the network and the cluster, to learn whether it
// accepts them.
package trial

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/artifacts"
	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const (
	// trialPrefix starts the name of a trial's folder and of its containerd namespace.
	trialPrefix  = "slipway-trial-"
	trialTimeout = time.Minute
)

// Runner runs trials. It tries images in Runtime, and fetches binaries through Downloads.
type Runner struct {
	Runtime   *containerd.Client
	Downloads *artifacts.Downloads
}

// Try runs a trial, and removes all that it made. It returns the program's objection, or "" if there is none.
func (r *Runner) Try(ctx context.Context, trial agentapi.Trial, blob io.Reader) (string, error) {
	// A trial that was cut short leaves its folder behind. A recent folder may still be in use.
	for _, dir := range hostfs.OlderThan(time.Hour, layout.Agents+"/"+trialPrefix+"*") {
		r.clearTrial(ctx, dir, true)
	}
	// The agent's own folder is known to let programs run.
	dir, err := os.MkdirTemp(layout.Agents, trialPrefix)
	if err != nil {
		return "", err
	}
	inContainerd := trial.Artifact.Kind == release.Image && !trial.Unpack
	defer r.clearTrial(context.WithoutCancel(ctx), dir, inContainerd)
	for i, f := range trial.Files {
		name := f.Path
		if filepath.IsAbs(name) {
			name = "file-" + strconv.Itoa(i)
			trial.Mounts = append(trial.Mounts, agentapi.TrialMount{Source: filepath.Join(dir, name), Target: f.Path})
		}
		if err := os.WriteFile(filepath.Join(dir, name), f.Content, 0o600); err != nil {
			return "", err
		}
	}
	prepare := r.prepareBinary
	if inContainerd {
		prepare = r.prepareImage
	} else if trial.Unpack {
		prepare = prepareUnpacked
	}
	argv, err := prepare(ctx, dir, trial, blob)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay, cmd.SysProcAttr = dir, time.Second, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if trial.Unpack {
		cmd.Dir, cmd.SysProcAttr.Chroot = "/", dir
	}
	out, err := cmd.CombinedOutput()
	_, exited := errors.AsType[*exec.ExitError](err)
	neverRan := err != nil && !exited
	if ctx.Err() != nil || neverRan {
		return "", cmp.Or(ctx.Err(), err)
	}
	if trial.OnlyIgnored {
		return ignoredSettings(string(out)), nil
	}
	return objection(string(out), err != nil, trial.StopsWith), nil
}

func (r *Runner) prepareBinary(ctx context.Context, dir string, trial agentapi.Trial, blob io.Reader) ([]string, error) {
	if trial.Stored != "" {
		return append([]string{trial.Stored}, trial.Command[1:]...), nil
	}
	program := filepath.Join(dir, trial.Artifact.Name)
	argv := append([]string{program}, trial.Command[1:]...)
	if trial.From != nil {
		fetch := agentapi.FetchRequest{Artifact: trial.Artifact, Path: program, From: *trial.From}
		return argv, r.Downloads.FetchBinary(ctx, fetch, func(string) {})
	}
	return argv, artifacts.PutBinary(ctx, agentapi.BinaryRequest{Path: program, Artifact: trial.Artifact}, blob)
}

// prepareImage imports into a namespace that the kubelet does not see.
func (r *Runner) prepareImage(ctx context.Context, dir string, trial agentapi.Trial, blob io.Reader) ([]string, error) {
	namespace := filepath.Base(dir)
	args := []string{"run", "--rm", "--read-only", "--cgroup=", "--cwd=/trial"}
	for _, m := range append(trial.Mounts, agentapi.TrialMount{Source: dir, Target: "/trial"}) {
		if hostfs.Exists(m.Source) {
			args = append(args, "--mount=type=bind,"+csvField("src="+m.Source)+","+csvField("dst="+m.Target)+",options=rbind:ro")
		}
	}
	args = slices.Concat(args, []string{trial.Artifact.Ref(), namespace}, trial.Command)
	load := func(image release.Artifact, archive io.Reader) error {
		return r.Runtime.ImportImage(ctx, namespace, image, archive)
	}
	return r.Runtime.CtrLine(namespace, args...), loadImage(ctx, trial, blob, load)
}

func csvField(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

// clearTrial does what it can. What stays only takes up room.
func (r *Runner) clearTrial(ctx context.Context, dir string, inContainerd bool) {
	if namespace := filepath.Base(dir); inContainerd {
		_, _ = r.Runtime.Ctr(ctx, nil, namespace, "tasks", "delete", "--force", namespace)
		_, _ = r.Runtime.Ctr(ctx, nil, namespace, "containers", "delete", namespace)
		if refs, _ := r.Runtime.Ctr(ctx, nil, namespace, "images", "list", "--quiet"); refs != "" {
			_, _ = r.Runtime.Ctr(ctx, nil, namespace, append([]string{"images", "remove", "--sync"}, strings.Fields(refs)...)...)
		}
		_, _ = r.Runtime.Ctr(ctx, nil, namespace, "namespaces", "remove", namespace)
	}
	_ = os.RemoveAll(dir)
}
