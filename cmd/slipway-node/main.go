//go:build linux

// Command slipway-node is Slipway's agent on a host. slipway uploads and starts
// it; people have no need to.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent"
	"github.com/slipway-k8s/slipway/internal/agent/artifacts"
	"github.com/slipway-k8s/slipway/internal/agent/balancer"
	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/agent/selinux"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/agent/virtualip"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const usage = "usage: slipway-node serve | swap | recover | prepare | await PATH... | balancer CONFIG | pod-network CONFIG |\n" +
	"  virtual-ip CONFIG | listen ADDRESS | mkdir PATH... | mark NAME | create-container SOCKET NAME ARG... |\n" +
	"  remove-container SOCKET NAME | version"

func main() {
	if filepath.Base(os.Args[0]) == layout.PolicyPlugin {
		podnet.Plugin()
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		warn(err)
		os.Exit(1)
	}
}

func warn(err error) { fmt.Fprintln(os.Stderr, "slipway-node:", err) }

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	switch mode, args := args[0], args[1:]; {
	case mode == "serve":
		return serve(ctx, args)
	case mode == "swap":
		return agent.RunRestart(ctx)
	case mode == "recover":
		return agent.RecoverRestart(ctx)
	case mode == "prepare":
		return prepare(ctx, args)
	case mode == "await":
		// systemd tries again after the timeout, so it only paces the log.
		return agent.AwaitPaths(ctx, args, time.Minute, func(missing string) { fmt.Fprintln(os.Stderr, missing) })
	case mode == "balancer" && len(args) == 1:
		go agent.StopReplacedControlPlane(ctx, warn)
		return balancer.Run(ctx, args[0])
	case mode == "pod-network" && len(args) == 1:
		systemd.AwaitDocker(ctx)
		return podnet.Run(ctx, args[0], agent.KubeProxy())
	case mode == "virtual-ip" && len(args) == 1:
		return virtualip.Run(ctx, args[0])
	case mode == "listen" && len(args) == 1:
		address, err := netip.ParseAddrPort(args[0])
		if err != nil {
			return err
		}
		return agent.Listen(ctx, address)
	case mode == "mkdir":
		return agent.MakeFolders(args)
	case mode == "mark" && len(args) == 1:
		return systemd.Mark(args[0])
	case mode == "create-container" && len(args) > 2:
		return containerd.CreateContainer(ctx, args[0], args[1], args[2:])
	case mode == "remove-container" && len(args) == 2:
		containerd.RemoveContainer(ctx, args[0], args[1])
		return nil
	case mode == "version":
		_, err := fmt.Fprintln(os.Stdout, release.Slipway())
		return err
	}
	return errors.New(usage)
}

func serve(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	digest := flags.String("install", "", "the SHA-256 that this upload must have")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *digest != "" {
		if err := artifacts.InstallSelf(*digest); err != nil {
			return err
		}
	}
	// A cut connection must not kill the agent in the middle of a write.
	signal.Ignore(syscall.SIGPIPE)
	if _, err := io.WriteString(os.Stdout, agentapi.Greeting); err != nil {
		return err
	}
	return agent.Serve(ctx, struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout})
}

func prepare(ctx context.Context, args []string) error {
	kernel := agentapi.Kernel{Sysctls: map[string]string{}}
	flags := flag.NewFlagSet("prepare", flag.ContinueOnError)
	flags.Func("module", "a kernel module to load", func(name string) error {
		kernel.Modules = append(kernel.Modules, name)
		return nil
	})
	flags.Func("sysctl", "a KEY=VALUE to set", func(setting string) error {
		key, value, _ := strings.Cut(setting, "=")
		kernel.Sysctls[key] = value
		return nil
	})
	swapOff := flags.Bool("swap-off", false, "turn all swap off")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *swapOff {
		if err := agent.SwapOff(); err != nil {
			return err
		}
	}
	// A label that cannot be set, or a record that cannot be read, must not keep the host's pods down.
	if err := errors.Join(selinux.LabelPrograms(), agent.WithholdEmptyEtcd(), agent.WithholdReplacedControlPlane(ctx)); err != nil {
		warn(err)
	}
	return agent.Prepare(ctx, kernel)
}
