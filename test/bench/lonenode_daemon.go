//go:build bench

package main

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// daemonHealth is on the lone node's own loopback.
const daemonHealth = "127.0.0.1:7447"

// configureDaemon writes the daemon's files to a folder, and returns the path of its configuration.
func configureDaemon(dir string, api *standInAPI) (string, error) {
	config := daemon.PodNetworkConfig{
		Format: daemon.Format, Node: nodeName(ownNode), Address: nodeAddress(ownNode), PodCIDR: madeUpPodRange,
		Server: api.URL, CAFile: filepath.Join(dir, "ca.crt"), Health: daemonHealth,
		Cache: filepath.Join(dir, "cache.json"), CNIConfig: filepath.Join(dir, "net.d", "10-slipway.conflist"),
		// The stand-in asks for no certificate, so this file is never read.
		ClientPEM: filepath.Join(dir, "client.pem"),
	}
	text, err := json.Marshal(config)
	path, ca := filepath.Join(dir, "config.json"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})
	return path, errors.Join(err, os.WriteFile(path, text, 0o600), os.WriteFile(config.CAFile, ca, 0o600))
}

// podNetworkDaemon is a running `slipway-node pod-network`.
type podNetworkDaemon struct{ cmd *exec.Cmd }

type daemonUsage struct {
	processor time.Duration
	peakMiB   float64
}

func startDaemon(ctx context.Context, configFile string) (podNetworkDaemon, error) {
	cmd := exec.CommandContext(ctx, agentProgram, "pod-network", configFile)
	cmd.Stderr = os.Stderr
	return podNetworkDaemon{cmd}, cmd.Start()
}

func (podNetworkDaemon) awaitHealth(ctx context.Context) error {
	return wait.For(ctx, 100*time.Millisecond, time.Minute, func(string) {}, func(ctx context.Context) (string, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+daemonHealth+"/healthz", nil)
		if err != nil {
			return "", err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error(), nil
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusOK {
			return "", nil
		}
		reason, err := io.ReadAll(response.Body)
		return "the daemon is not healthy: " + string(reason), err
	})
}

// stop takes the peak from /proc, since the one in rusage begins at that of this process, which holds the whole API.
func (d podNetworkDaemon) stop() (daemonUsage, error) {
	status, readErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.cmd.Process.Pid))
	if err := errors.Join(readErr, d.cmd.Process.Signal(syscall.SIGTERM), d.cmd.Wait()); err != nil {
		return daemonUsage{}, fmt.Errorf("the daemon: %w", err)
	}
	kib, err := strconv.ParseFloat(procNumber(string(status), "VmHWM"), 64)
	return daemonUsage{d.cmd.ProcessState.UserTime() + d.cmd.ProcessState.SystemTime(), kib / 1024}, err
}
