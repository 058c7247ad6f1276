// Package nodesource reads the files and runs the programs that a cluster file names under nodesFrom.
package nodesource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/output"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/migrate/hostlist"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/compose"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// sourceTimeout is how long a program has to print the hosts.
const sourceTimeout = 5 * time.Minute

// Read reads the hosts that nodesFrom names. dir is the cluster file's folder.
func Read(ctx context.Context, dir string, r compose.HostRequest) (yamltree.Document, error) {
	from := r.Path.Origin()
	var data []byte
	var err error
	switch info, _ := os.Stat(r.Path.Absolute); { // Reading the path reports what is wrong with it.
	case len(r.Command) > 0:
		from = yamltree.Origin{Name: "the output of " + r.Command[0]}
		data, err = runSource(ctx, dir, r.Cluster, r.Command)
	case r.Ansible == "" && info != nil && info.IsDir():
		program := "terraform"
		if r.Tofu != "" {
			program = "tofu"
		}
		from = yamltree.Origin{Name: "the output of " + program, Dir: r.Path.Relative}
		data, err = runSource(ctx, r.Path.Absolute, r.Cluster, []string{program, "output", "-json", "-no-color"})
	default:
		data, err = userfile.Read(r.Path.Absolute, userfile.Config)
	}
	switch {
	case err != nil:
		return yamltree.Document{}, err
	case len(r.Command) > 0:
		return hostlist.Printed(data, from)
	case r.Ansible != "":
		return hostlist.Ansible(data, os.DirFS(filepath.Dir(r.Path.Absolute)), from)
	}
	return hostlist.Terraform(data, from)
}

// runSource returns what a program prints, if it succeeds. An error never shows that, since it may hold secrets.
func runSource(ctx context.Context, dir, cluster string, words []string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, sourceTimeout, fmt.Errorf("it did not end within %s", sourceTimeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.WaitDelay = dir, 5*time.Second
	cmd.Env = append(cmd.Environ(), "SLIPWAY_CLUSTER="+cluster)
	printed, complaints := sourceOutput{stop: cancel}, output.Tail{}
	cmd.Stdout, cmd.Stderr = &printed, &complaints
	switch err := cmd.Run(); {
	case len(printed.data) > yamltree.MaxFileSize:
		return nil, fmt.Errorf("%s printed more than %d MiB", words[0], userfile.Config)
	case err != nil:
		said := strings.TrimRight("\n  "+strings.Join(complaints.Lines(12), "\n  "), " \n")
		return nil, fmt.Errorf("%s failed: %w%s", words[0], cmp.Or(context.Cause(ctx), err), said)
	}
	return printed.data, nil
}

// sourceOutput keeps what a program prints, and stops one that prints more than a file may hold.
type sourceOutput struct {
	data []byte
	stop func()
}

func (o *sourceOutput) Write(p []byte) (int, error) {
	if o.data = append(o.data, p...); len(o.data) > yamltree.MaxFileSize {
		o.stop()
		return 0, errors.New("too much output")
	}
	return len(p), nil
}
