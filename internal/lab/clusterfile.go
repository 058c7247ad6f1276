package lab

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// The types below are the part of the cluster file that a lab uses, with the
// keys in the order in which people read them.

type clusterDoc struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Name       string   `yaml:"name"`
	Kubernetes string   `yaml:"kubernetes"`
	Bundles    []string `yaml:"bundles"`
	SSH        sshDoc   `yaml:"ssh"`
	API        struct {
		ExternalURL string `yaml:"externalURL"`
	} `yaml:"api"`
	Components struct {
		Kubelet   componentDoc[kubeletDoc]   `yaml:"kubelet"`
		KubeProxy componentDoc[kubeProxyDoc] `yaml:"kubeProxy"`
	} `yaml:"components"`
	Nodes []nodeDoc `yaml:"nodes"`
}

type componentDoc[T any] struct {
	Config T `yaml:"config"`
}

type kubeletDoc struct {
	EvictionHard                map[string]string `yaml:"evictionHard"`
	ImageGCHighThresholdPercent int               `yaml:"imageGCHighThresholdPercent"`
}

type kubeProxyDoc struct {
	Conntrack conntrackDoc `yaml:"conntrack"`
}

type conntrackDoc struct {
	MaxPerCore            int    `yaml:"maxPerCore"`
	TCPEstablishedTimeout string `yaml:"tcpEstablishedTimeout"`
	TCPCloseWaitTimeout   string `yaml:"tcpCloseWaitTimeout"`
}

type sshDoc struct {
	Host           string `yaml:"host,omitempty"`
	Port           int    `yaml:"port,omitempty"`
	User           string `yaml:"user,omitempty"`
	IdentityFile   string `yaml:"identityFile,omitempty"`
	KnownHostsFile string `yaml:"knownHostsFile,omitempty"`
}

type nodeDoc struct {
	Name    string `yaml:"name"`
	Address string `yaml:"address"`
	Role    Role   `yaml:"role"`
	SSH     sshDoc `yaml:"ssh"`
}

const loopback = "127.0.0.1"

const clusterHeader = `# Written by "slipway lab up" and removed by "slipway lab down".
# The hosts share this machine's disk and kernel. So the kubelet does not act
# on a full disk, and kube-proxy leaves the conntrack settings alone.
`

func (l *Lab) clusterFile(bundles bundleChoice) ([]byte, error) {
	doc := clusterDoc{
		APIVersion: "slipway/v1",
		Kind:       "Cluster",
		Name:       "lab",
		Kubernetes: bundles.version.String(),
		Bundles:    bundles.paths,
		SSH:        sshDoc{User: User, IdentityFile: l.Path(IdentityFile), KnownHostsFile: l.Path(KnownHostsFile)},
	}
	doc.API.ExternalURL = fmt.Sprintf("https://%s:%d", loopback, l.APIPort)
	doc.Components.Kubelet.Config = kubeletDoc{
		EvictionHard: map[string]string{
			"memory.available":   "100Mi",
			"nodefs.available":   "0%",
			"nodefs.inodesFree":  "0%",
			"imagefs.available":  "0%",
			"imagefs.inodesFree": "0%",
		},
		ImageGCHighThresholdPercent: 100,
	}
	doc.Components.KubeProxy.Config.Conntrack = conntrackDoc{TCPEstablishedTimeout: "0s", TCPCloseWaitTimeout: "0s"}
	for _, h := range l.Hosts {
		if h.Role != Spare {
			doc.Nodes = append(doc.Nodes, nodeEntry(h, h.Role))
		}
	}
	return encodeYAML(clusterHeader, doc)
}

// sparesFile lists the spares as workers, ready to be added to the cluster file's nodes.
func (l *Lab) sparesFile() ([]byte, error) {
	var nodes []nodeDoc
	for _, h := range l.Hosts {
		if h.Role == Spare {
			nodes = append(nodes, nodeEntry(h, Worker))
		}
	}
	return encodeYAML("", nodes)
}

func nodeEntry(h Host, role Role) nodeDoc {
	return nodeDoc{Name: h.Name, Address: h.Address.String(), Role: role, SSH: sshDoc{Host: loopback, Port: h.SSHPort}}
}

func encodeYAML[T any](header string, doc T) ([]byte, error) {
	out := bytes.NewBufferString(header)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(doc), encoder.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
