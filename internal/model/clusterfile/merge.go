package clusterfile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// overlay returns s with over on top: maps merge and lists replace. The result
// has its own maps and lists, so overlaying nothing makes a copy.
func (s Settings) overlay(over Settings) Settings {
	return Settings{
		SSH:         s.SSH.overlay(over.SSH),
		Zone:        cmp.Or(over.Zone, s.Zone),
		Labels:      nodemeta.Merge(s.Labels, over.Labels),
		Annotations: nodemeta.Merge(s.Annotations, over.Annotations),
		Taints:      nodemeta.MergeTaints(s.Taints, over.Taints),
		Components:  s.Components.overlay(over.Components),
		Runtime:     s.Runtime.overlay(over.Runtime),
		Paths:       s.Paths.overlay(over.Paths),
		Maintenance: cmp.Or(over.Maintenance, s.Maintenance),
	}
}

func (s SSH) overlay(over SSH) SSH {
	return SSH{
		Host:            cmp.Or(over.Host, s.Host),
		Port:            cmp.Or(over.Port, s.Port),
		User:            cmp.Or(over.User, s.User),
		IdentityFile:    cmp.Or(over.IdentityFile, s.IdentityFile),
		Passphrase:      cmp.Or(over.Passphrase, s.Passphrase),
		Password:        cmp.Or(over.Password, s.Password),
		SudoPassword:    cmp.Or(over.SudoPassword, s.SudoPassword),
		KnownHostsFile:  cmp.Or(over.KnownHostsFile, s.KnownHostsFile),
		HostKeys:        replaceList(s.HostKeys, over.HostKeys),
		HostKeyChecking: cmp.Or(over.HostKeyChecking, s.HostKeyChecking),
		Jump:            replaceList(s.Jump, over.Jump),
		explicitPort:    over.explicitPort || over.Port == 0 && s.explicitPort,
	}
}

// overlay leaves KubeProxy out: it belongs to the cluster and not to a node.
func (c Components) overlay(over Components) Components {
	return Components{
		Etcd:              c.Etcd.overlay(over.Etcd),
		APIServer:         c.APIServer.overlay(over.APIServer),
		ControllerManager: c.ControllerManager.overlay(over.ControllerManager),
		Scheduler: Scheduler{
			StaticPod: c.Scheduler.overlay(over.Scheduler.StaticPod),
			Config:    yamltree.MergeJSON(c.Scheduler.Config, over.Scheduler.Config),
		},
		Kubelet: Kubelet{
			Args:    c.Kubelet.Args.overlay(over.Kubelet.Args),
			Env:     mergeMaps(c.Kubelet.Env, over.Kubelet.Env),
			Files:   replaceList(c.Kubelet.Files, over.Kubelet.Files),
			WaitFor: replaceList(c.Kubelet.WaitFor, over.Kubelet.WaitFor),
			Image:   cmp.Or(over.Kubelet.Image, c.Kubelet.Image),
			Mounts:  replaceList(c.Kubelet.Mounts, over.Kubelet.Mounts),
			Config:  yamltree.MergeJSON(c.Kubelet.Config, over.Kubelet.Config),
		},
	}
}

func (p StaticPod) overlay(over StaticPod) StaticPod {
	return StaticPod{
		Args:   p.Args.overlay(over.Args),
		Env:    mergeMaps(p.Env, over.Env),
		Mounts: replaceList(p.Mounts, over.Mounts),
		Files:  replaceList(p.Files, over.Files),
		Image:  cmp.Or(over.Image, p.Image),
	}
}

func (a Args) overlay(over Args) Args {
	merged := mergeMaps(a, over)
	for name, values := range merged {
		merged[name] = slices.Clone(values)
	}
	return merged
}

func mergeMaps[M ~map[string]V, V any](base, over M) M {
	if len(base)+len(over) == 0 {
		return nil
	}
	merged := make(M, len(base)+len(over))
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

func replaceList[S ~[]E, E any](base, over S) S {
	if over != nil {
		return slices.Clone(over)
	}
	return slices.Clone(base)
}
