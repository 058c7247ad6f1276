package lab

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"
)

const loopback = "127.0.0.1"

const clusterTemplate = `# Written by "slipway lab up" and removed by "slipway lab down".
# The hosts share this machine's disk and kernel. So the kubelet does not act
# on a full disk, and kube-proxy leaves the conntrack settings alone.
apiVersion: slipway/v1
kind: Cluster
name: lab
kubernetes: {{.version}}
bundles:
{{- range .bundles}}
  - {{scalar .}}
{{- end}}
ssh:
  user: ` + User + `
  identityFile: {{scalar .identity}}
  knownHostsFile: {{scalar .knownHosts}}
api:
  externalURL: https://` + loopback + `:{{.apiPort}}
components:
  kubelet:
    config:
      evictionHard:
        imagefs.available: 0%
        imagefs.inodesFree: 0%
        memory.available: 100Mi
        nodefs.available: 0%
        nodefs.inodesFree: 0%
      imageGCHighThresholdPercent: 100
  kubeProxy:
    config:
      conntrack:
        maxPerCore: 0
        tcpEstablishedTimeout: 0s
        tcpCloseWaitTimeout: 0s
nodes:
`

func (l *Lab) clusterFile(bundles bundleChoice) ([]byte, error) {
	var out bytes.Buffer
	page := template.Must(template.New("cluster").Funcs(template.FuncMap{"scalar": yamlScalar}).Parse(clusterTemplate))
	err := page.Execute(&out, map[string]any{
		"version": bundles.version.String(), "bundles": bundles.paths,
		"identity": l.Path(IdentityFile), "knownHosts": l.Path(KnownHostsFile), "apiPort": l.APIPort,
	})
	for _, h := range l.Hosts {
		if h.Role != Spare {
			for line := range strings.Lines(nodeEntry(h, h.Role)) {
				out.WriteString("  " + line)
			}
		}
	}
	return out.Bytes(), err
}

// sparesFile lists the spares as workers, ready to be added to the cluster file's nodes.
func (l *Lab) sparesFile() []byte {
	var nodes string
	for _, h := range l.Hosts {
		if h.Role == Spare {
			nodes += nodeEntry(h, Worker)
		}
	}
	return []byte(cmp.Or(nodes, "[]\n"))
}

func nodeEntry(h Host, role Role) string {
	return fmt.Sprintf("- name: %s\n  address: %s\n  role: %s\n  ssh:\n    host: %s\n    port: %d\n",
		h.Name, h.Address, role, loopback, h.SSHPort)
}

// yamlScalar writes a path on one line, in quotes only if it needs them.
func yamlScalar(path string) string {
	encoded, _ := yaml.Marshal(path) // text always encodes
	if line, more, _ := strings.Cut(string(encoded), "\n"); more == "" {
		return line
	}
	return strconv.Quote(path)
}
