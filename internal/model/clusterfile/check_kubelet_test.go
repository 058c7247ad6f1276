package clusterfile

import (
	"strings"
	"testing"
)

func withKubelet(settings string) string {
	return minimal + "components: {kubelet: {" + settings + "}}\n"
}

func TestKubeletSettingsThatCannotStart(t *testing.T) {
	for settings, want := range map[string]string{
		"config: {systemReserved: {memory: 1GB}}":                        `systemReserved.memory: "1GB" is not a quantity`,
		"config: {kubeReserved: {memroy: 1G}}":                           `did you mean "memory"?`,
		"config: {kubeReserved: {cpu: -1}}":                              "cannot be negative",
		"config: {kubeReserved: {cpu: '1e999999999'}}":                   "is not a quantity",
		"config: {evictionHard: {memory.available: 100MB}}":              "is not a quantity",
		"config: {evictionHard: {memory.available: 0}}":                  "0% turns it off",
		"config: {evictionHard: {nodefs.available: 110%}}":               "from 0% to 100%",
		"config: {evictionHard: {nodefs.available: ten%}}":               "is not a percentage",
		"config: {evictionHard: {disk: 10%}}":                            `"disk" is not supported`,
		"config: {evictionMinimumReclaim: {nodefs.available: 0%}}":       "must be above zero",
		"config: {evictionSoftGracePeriod: {nodefs.available: 30}}":      "is not a duration",
		"config: {containerLogMaxSize: 10MB}":                            "is not a quantity",
		"config: {containerLogMaxFiles: 1}":                              "at least 2",
		"config: {cpuManagerPolicy: Static}":                             `did you mean "static"?`,
		"config: {enforceNodeAllocatable: [pods, pods]}":                 `enforceNodeAllocatable[1]: "pods" is enforced twice`,
		"config: {enforceNodeAllocatable: [pods, none]}":                 "must be the only item",
		"config: {enforceNodeAllocatable: [kube-reserved]}":              "needs kubeReservedCgroup",
		"config: {evictionSoft: {memory.available: 1Gi}}":                "in evictionSoftGracePeriod",
		"config: {imageGCHighThresholdPercent: 70}":                      "imageGCLowThresholdPercent, which is 80, must be below",
		"config: {shutdownGracePeriodCriticalPods: 10s}":                 "cannot be longer",
		"config: {serializeImagePulls: true, maxParallelImagePulls: 2}":  "cannot be above 1",
		"config: {cpuManagerPolicy: static, kubeReserved: {memory: 1G}}": "needs reservedSystemCPUs",
		"config: {memoryManagerPolicy: Static}":                          "needs reservedMemory",
		"config: {reservedSystemCPUs: abc}":                              "is not a list of CPUs",
		"config: {reservedSystemCPUs: '0', kubeReservedCgroup: /k}":      "together with kubeReservedCgroup",
		"config: {tlsMinVersion: TLS12}":                                 "VersionTLS12",
		"config: {tlsCipherSuites: [AES]}":                               `"AES"`,

		"args: {system-reserved: 'cpu=1,memory=1GB'}":                `args.system-reserved: "1GB" is not a quantity`,
		"args: {eviction-hard: memory.available=1Gi}":                "is not supported",
		"args: {enforce-node-allocatable: [pods, pods]}":             "enforced twice",
		"args: {max-pods: many}":                                     "must be a whole number",
		"args: {--node-labels: [a=b, node-role.kubernetes.io/gpu=]}": `args.--node-labels: a kubelet may not give itself the label`,
		"args: {node-labels: k8s.io/a=b}":                            "set it under labels instead",
		"args: {node-labels: a=b c}":                                 "is not a valid value",
		"args: {node-labels: a b=c}":                                 "is not a valid label key",
	} {
		wantProblem(t, withKubelet(settings), want)
	}
}

func TestKubeletSettingsThatStart(t *testing.T) {
	for _, settings := range []string{
		"config: {systemReserved: {memory: 1G, cpu: 0.5, pid: 1000}, evictionHard: {nodefs.available: 0%, memory.available: 100Mi}}",
		"config: {enforceNodeAllocatable: [], cpuManagerPolicy: '', containerLogMaxSize: '', maxPods: 0, maxParallelImagePulls: 5}",
		"config: {enforceNodeAllocatable: [pods, kube-reserved]}, args: {kube-reserved-cgroup: /kube.slice}",
		"config: {evictionSoft: {memory.available: 1Gi, pid.available: 0%}}, args: {eviction-soft-grace-period: memory.available=1m}",
		"config: {imageGCHighThresholdPercent: 70}, args: {image-gc-low-threshold: 60}",
		"config: {cpuManagerPolicy: static}, args: {system-reserved: cpu=100m}",
		"config: {cpuManagerPolicy: static, reservedSystemCPUs: '0-1,4'}",
		"config: {memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]}",
		"config: {tlsMinVersion: VersionTLS13}, args: {tls-cipher-suites: 'TLS_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305'}",
		"config: {imageGCHighThresholdPercent: 70}, args: {config-dir: /etc/kubelet.d}",
		"config: {systemReserved: {memory: 1GB}}, args: {system-reserved: memory=1G}",
		"args: {eviction-hard: 'memory.available<1Gi, nodefs.available<5%', enforce-node-allocatable: '', max-pods: null}",
		"args: {node-labels: 'a,node.kubernetes.io/pool=b,topology.kubernetes.io/zone=c,notk8s.io/d=e'}",
	} {
		mustParse(t, withKubelet(settings))
	}
}

func TestKubeletSettingsAreJudgedAfterMerging(t *testing.T) {
	const file = header + `components: {kubelet: {config: {evictionSoft: {memory.available: 1Gi}, kubeReserved: {cpu: 1}}}}
groups: {g: {components: {kubelet: {config: {evictionSoftGracePeriod: {memory.available: 1m}, kubeReserved: {memory: 1G}}}}}}
nodes:
  - {address: 192.0.2.1, role: control-plane, groups: [g]}
  - {address: 192.0.2.2, role: worker, groups: [g]}
`
	mustParse(t, file)
	wantProblem(t, file+"  - {address: 192.0.2.3, role: worker}", "5:66: components.kubelet.config.evictionSoft")
	wantProblem(t, strings.Replace(file, "memory: 1G}", "memory: 1GB}", 1), "groups.g.components.kubelet.config.kubeReserved.memory")
}
