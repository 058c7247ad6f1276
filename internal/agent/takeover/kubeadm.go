// Package takeover builds an inventory from an installation that is already on the host. That is either kubeadm's,
// or Slipway's own after the host has lost its inventory. Both have the same paths.
package takeover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Adopter enters an installation that is already on the host into the inventory.
type Adopter struct {
	Store   *inventory.Store
	Units   systemd.Manager
	Runtime *containerd.Client
}

// RuntimeSocket returns the socket of Slipway's containerd, or of the host's own runtime if it has one.
func RuntimeSocket(d *inventory.Store, units systemd.Manager) string {
	inv, err := d.Inventory()
	if err != nil {
		return layout.CRISocket // whatever needs the inventory says what is wrong with it
	}
	if inv.UnderKubeadm() {
		s := &installation{}
		s.readKubelet(context.Background(), units)
		return state.Runtime{Endpoint: s.endpoint}.Socket()
	}
	return inv.Runtime.Socket()
}

// installation is what was found of kubeadm's installation.
type installation struct {
	state.Kubeadm
	pods     map[string]kubeadm.Pod
	endpoint string
}

func (s *installation) obstacle(format string, args ...any) {
	s.Obstacles = append(s.Obstacles, fmt.Sprintf(format, args...))
}

// readYAML returns a file as JSON, or nil after noting why not.
func (s *installation) readYAML(path string) json.RawMessage {
	text, err := os.ReadFile(path)
	if err != nil {
		s.obstacle("%v", err)
		return nil
	}
	if text, err = yaml.YAMLToJSON(text); err != nil {
		s.obstacle("%s is not YAML", path) // the parser's own error could quote a secret
	}
	return text
}

func (a *Adopter) scan(ctx context.Context) *installation {
	s := &installation{}
	s.readKubelet(ctx, a.Units)
	s.readPods()
	for _, pattern := range []string{"*.conf", "*.conflist", "*.json"} {
		found := hostfs.Glob(filepath.Join(layout.CNIConfigDir, pattern))
		s.Networks = append(s.Networks, slices.DeleteFunc(found, func(path string) bool { return path == layout.CNIConfig })...)
	}
	return s
}

func (s *installation) readKubelet(ctx context.Context, units systemd.Manager) {
	var running []string
	if pid := units.MainPID(ctx, release.Kubelet); pid != 0 {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // one that just exited has none
		running = strings.Split(strings.TrimSuffix(string(command), "\x00"), "\x00")[1:]
	}
	files := []string{layout.KubeadmFlags, "/etc/default/kubelet", "/etc/sysconfig/kubelet", layout.Config + "/kubelet.env"}
	flags, env := kubeadm.KubeletSettings(running, lists.Map(files, hostfs.ReadLine)...)
	s.KubeletFlags, s.KubeletEnv, s.KubeletConfig = flags, env, s.readYAML(cmp.Or(flags.Last("config"), layout.KubeletConfig))

	var config, instance struct {
		Endpoint string `json:"containerRuntimeEndpoint"`
	}
	_ = json.Unmarshal(s.KubeletConfig, &config)                                   // without one, the default holds
	_ = yaml.Unmarshal([]byte(hostfs.ReadLine(layout.KubeadmInstance)), &instance) // only newer releases write it
	s.endpoint = cmp.Or(flags.Last("container-runtime-endpoint"), config.Endpoint, instance.Endpoint, layout.CRIEndpoint)
	if strings.HasPrefix(s.endpoint, "/") {
		s.endpoint = "unix://" + s.endpoint
	}
}

func (s *installation) readPods() {
	s.Pods, s.pods = map[string]json.RawMessage{}, map[string]kubeadm.Pod{}
	s.OtherPods = hostfs.Glob(layout.Manifests + "/[^.]*")
	for _, name := range release.StaticPods() {
		path := layout.Manifest(name)
		if !slices.Contains(s.OtherPods, path) {
			continue
		}
		s.OtherPods = slices.DeleteFunc(s.OtherPods, func(other string) bool { return other == path })
		if s.Pods[name] = s.readYAML(path); s.Pods[name] != nil {
			s.pods[name], _ = kubeadm.ParsePod(name, s.Pods[name]) // the CLI reads it too, and reports any error
		}
	}
	for _, path := range s.OtherPods {
		// The kubelet loads a copy beside a manifest too, and it may win.
		var pod struct{ Metadata struct{ Name string } }
		if yaml.Unmarshal([]byte(hostfs.ReadLine(path)), &pod) == nil && s.Pods[pod.Metadata.Name] != nil {
			s.obstacle("%s is a second manifest of %s; move it out of that folder", path, pod.Metadata.Name)
		}
	}
	if path := s.pods[release.Scheduler].OnHost("config"); path != "" {
		s.SchedulerConfig = s.readYAML(path)
	}
	if path := s.pods[release.APIServer].OnHost("audit-policy-file"); path == layout.AuditPolicy {
		s.AuditPolicy = s.readYAML(path)
	}
}

// Observe describes kubeadm's installation, and the host as it would be after a claim. It changes nothing.
// observeRest fills in the facts that are not about the inventory's paths.
func (a *Adopter) Observe(
	ctx context.Context, inv *inventory.Inventory, system state.System, observeRest func(*inventory.Inventory, *state.Host),
) (*state.Kubeadm, error) {
	s := a.scan(ctx)
	next, rewritten := a.inherit(ctx, s, inv)
	s.Claimed = state.NewHost(time.Now(), system)
	if err := next.Observe(s.Claimed); err != nil {
		return nil, err
	}
	for _, f := range rewritten {
		inventory.NoteKey(s.Claimed, f)
	}
	observeRest(next, s.Claimed)
	s.Node = cmp.Or(
		strings.TrimPrefix(s.Claimed.Credentials[layout.KubeletClientPEM].CommonName, "system:node:"),
		strings.ToLower(cmp.Or(kubeadm.Flags(s.KubeletFlags).Last("hostname-override"), system.Hostname)))
	return &s.Kubeadm, nil
}

// ReadFiles returns the ordinary managed files among the paths. On kubeadm's host, or one that has lost its
// inventory, those are the files that a claim or a rebuild would enter.
func (a *Adopter) ReadFiles(ctx context.Context, paths []string) ([]agentapi.File, error) {
	inv, err := a.Store.Inventory()
	switch {
	case errors.Is(err, inventory.ErrLost):
		inv, _ = a.Reconstruct(ctx)
	case err != nil:
		return nil, err
	case inv.UnderKubeadm():
		inv, _ = a.inherit(ctx, a.scan(ctx), inv)
	}
	return inv.ReadFiles(paths)
}
