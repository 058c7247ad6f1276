package podnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"
	current "github.com/containernetworking/cni/pkg/types/100"

	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const (
	portmapPlugin = "portmap"
	portMappings  = "portMappings"
	pluginTimeout = time.Minute
)

// hostPorts has the plugin make its rules again after a firewall has flushed them. The runtime
// asks it only once, when a pod starts.
type hostPorts struct {
	log *slog.Logger
	// begun says that there has been a pass, and hadRules that the last one left some.
	begun, hadRules bool
	// due are the pods whose rules are not back yet, which failure explains. They are tried again at retry.
	due     []mappedPod
	failure error
	retry   time.Time
	// restored are the pods whose rules were made here. One may have been ending just then.
	restored []mappedPod
}

// keep is told whether the whole ruleset has been flushed, or replaced by a saved one.
func (h *hostPorts) keep(ctx context.Context, flushed bool) error {
	h.restored = slices.DeleteFunc(h.restored, func(p mappedPod) bool { return !p.running() && p.portmap(ctx, "DEL") == nil })
	hasRules, err := firewall.HasHostPorts()
	if err != nil {
		return err
	}
	if vanished := !hasRules && (h.hadRules || !h.begun); flushed || vanished {
		if h.due, err = mappedPods(); err != nil {
			return err
		}
		h.restored, h.retry = slices.Clone(h.due), time.Time{}
	}
	h.begun, h.hadRules = true, hasRules
	// An attempt changes the ruleset, which brings on another pass at once.
	if time.Now().After(h.retry) {
		h.restore(ctx)
	}
	return h.failure
}

func (h *hostPorts) restore(ctx context.Context) {
	if h.failure = nil; len(h.due) == 0 {
		return
	}
	h.due = slices.DeleteFunc(h.due, func(p mappedPod) bool {
		if !p.running() {
			return true
		}
		// The plugin would add its rules beside any that are left.
		address, err := p.result.IPs[0].Address.IP, errors.Join(p.portmap(ctx, "DEL"), p.portmap(ctx, "ADD"))
		if err != nil {
			h.failure = fmt.Errorf("restore the hostPorts of %s: %w", address, err)
		} else {
			h.log.Info("hostPorts restored", "pod", address)
		}
		return err == nil
	})
	h.retry = time.Now().Add(checkPeriod)
	h.hadRules, _ = firewall.HasHostPorts() // the next pass meets the same error
}

// mappedPod is the runtime's record of how it set up a pod that has hostPorts.
type mappedPod struct {
	*libcni.NetworkAttachment
	result *current.Result
}

func mappedPods() (pods []mappedPod, err error) {
	records := libcni.NewCNIConfig(nil, nil)
	sandboxes, err := records.GetCachedAttachments("")
	for _, s := range sandboxes {
		if mappings, _ := s.CapabilityArgs[portMappings].([]any); s.Network != networkName || len(mappings) == 0 {
			continue
		}
		network := &libcni.NetworkConfigList{Name: networkName, CNIVersion: cniVersion}
		sandbox := &libcni.RuntimeConf{ContainerID: s.ContainerID, IfName: s.IfName}
		recorded, _ := records.GetNetworkListCachedResult(network, sandbox) // the pod may have ended since
		if result, ok := recorded.(*current.Result); ok && (mappedPod{s, result}).running() {
			pods = append(pods, mappedPod{s, result})
		}
	}
	return pods, err
}

// running goes by the lease, since a record outlasts a reboot.
func (p mappedPod) running() bool {
	return slices.ContainsFunc(p.result.IPs, func(ip *current.IPConfig) bool { return leaseHolder(addrOf(ip.Address.IP)) == p.ContainerID })
}

func (p mappedPod) portmap(ctx context.Context, command string) error {
	ctx, cancel := context.WithTimeout(ctx, pluginTimeout)
	defer cancel()
	config, err := json.Marshal(map[string]any{
		"cniVersion": cniVersion, "name": networkName, "type": portmapPlugin,
		"runtimeConfig": map[string]any{portMappings: p.CapabilityArgs[portMappings]}, "prevResult": p.result,
	})
	if err != nil {
		return err
	}
	// The plugin never enters the namespace, which older runtimes do not record.
	args := &invoke.Args{Command: command, ContainerID: p.ContainerID, NetNS: "unused", IfName: p.IfName, Path: layout.CNIBin}
	return invoke.ExecPluginWithoutResult(ctx, filepath.Join(layout.CNIBin, portmapPlugin), config, args, nil)
}
