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

	"github.com/slipway-k8s/slipway/internal/layout"
)

const (
	portmapPlugin = "portmap"
	portMappings  = "portMappings"
	pluginTimeout = time.Minute
)

// restoreHostPorts has the plugin make each running pod's rules again, from the runtime's
// record of how it set the pod up. The runtime itself asks only once, when the pod starts.
func restoreHostPorts(ctx context.Context, log *slog.Logger) error {
	records := libcni.NewCNIConfig(nil, nil)
	sandboxes, err := records.GetCachedAttachments("")
	for _, s := range sandboxes {
		if mappings, _ := s.CapabilityArgs[portMappings].([]any); s.Network != networkName || len(mappings) == 0 {
			continue
		}
		recorded, _ := records.GetNetworkListCachedResult(
			&libcni.NetworkConfigList{Name: networkName, CNIVersion: cniVersion}, &libcni.RuntimeConf{ContainerID: s.ContainerID, IfName: s.IfName})
		result, _ := recorded.(*current.Result)
		// A record outlasts a reboot, and a lease does not.
		holds := func(ip *current.IPConfig) bool { return leaseHolder(addrOf(ip.Address.IP)) == s.ContainerID }
		if result == nil || !slices.ContainsFunc(result.IPs, holds) {
			continue
		}
		if failure := mapPorts(ctx, s, result); failure != nil {
			err = errors.Join(err, fmt.Errorf("restore the hostPorts of %s: %w", result.IPs[0].Address.IP, failure))
		} else {
			log.Info("hostPorts restored", "pod", result.IPs[0].Address.IP)
		}
	}
	return err
}

// mapPorts deletes first, since the plugin would add its rules beside any that are left.
func mapPorts(ctx context.Context, s *libcni.NetworkAttachment, result *current.Result) error {
	ctx, cancel := context.WithTimeout(ctx, pluginTimeout)
	defer cancel()
	config, err := json.Marshal(map[string]any{
		"cniVersion": cniVersion, "name": networkName, "type": portmapPlugin,
		"runtimeConfig": map[string]any{portMappings: s.CapabilityArgs[portMappings]}, "prevResult": result,
	})
	if err != nil {
		return err
	}
	for _, command := range []string{"DEL", "ADD"} {
		// The plugin never enters the namespace, which older runtimes do not record.
		args := &invoke.Args{Command: command, ContainerID: s.ContainerID, NetNS: "unused", IfName: s.IfName, Path: layout.CNIBin}
		if err := invoke.ExecPluginWithoutResult(ctx, filepath.Join(layout.CNIBin, portmapPlugin), config, args, nil); err != nil {
			return err
		}
	}
	return nil
}
