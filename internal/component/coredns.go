package component

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// DNSApp is the k8s-app label of CoreDNS's pods.
const DNSApp = "kube-dns"

const corefile = `.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes %s in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf {
        max_concurrent 1000
    }
    cache 30 {
        disable success %[1]s
        disable denial %[1]s
    }
    loop
    reload
    loadbalance
}
`

// DNSReplicas is how many CoreDNS pods run by default.
const DNSReplicas = 2

// Corefile is CoreDNS's default configuration.
func Corefile(domain string) string { return fmt.Sprintf(corefile, domain) }

// forwarding gives the default configuration the servers of the cluster file.
func forwarding(config string, dns networking.DNS) string {
	forward := func(servers []networking.Server) string {
		line := "forward ."
		for _, server := range servers {
			line += " " + string(server)
		}
		return line
	}
	if len(dns.Upstreams) > 0 {
		config = strings.Replace(config, "forward . /etc/resolv.conf", forward(dns.Upstreams), 1)
	}
	for _, zone := range dns.StubZones {
		config += fmt.Sprintf("%s:53 {\n    errors\n    cache 30\n    %s\n}\n", zone.Name, forward(zone.Servers))
	}
	return config
}

func coreDNS(a API) Addon {
	config := cmp.Or(a.Cluster.DNS.Corefile, forwarding(Corefile(a.Cluster.Network.DNSDomain), a.Cluster.DNS))
	replicas := min(cmp.Or(int(a.Cluster.DNS.Replicas), DNSReplicas), len(a.Cluster.Nodes))
	pod := coreDNSPod(a)
	// Two replicas never share a node, but an old one may with its successor: there may be no other node for it.
	pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey:    corev1.LabelHostname,
			LabelSelector:  &metav1.LabelSelector{MatchLabels: map[string]string{state.AppLabel: DNSApp}},
			MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
		}},
	}}
	// A second replica may be waiting for a node, and must not hold the rollout up.
	unavailable := min(replicas-1, 1)
	template, selector := podTemplate(DNSApp, pod, a.Keys.inputs(CoreDNS, config, a.image(CoreDNS).Digest, state.WorkloadLabel)...)
	// The nodes' caches find CoreDNS by this label. It is there without them too, so that turning them on replaces no pod.
	template.Labels = map[string]string{state.AppLabel: DNSApp, state.WorkloadLabel: DNSApp}
	meta := apiobject.InSystem(CoreDNS)
	meta.Labels = selector.MatchLabels
	account, subject := apiobject.ServiceAccount(CoreDNS)
	read := []string{"list", "watch"}
	return Addon{
		Name: CoreDNS,
		Objects: []apiobject.Object{
			account,
			apiobject.ClusterRole("system:coredns",
				rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"endpoints", "services", "pods", "namespaces"}, Verbs: read},
				rbacv1.PolicyRule{APIGroups: []string{"discovery.k8s.io"}, Resources: []string{"endpointslices"}, Verbs: read}),
			apiobject.ClusterRoleBinding("system:coredns", "system:coredns", subject),
			apiobject.ConfigMap(apiobject.InSystem(CoreDNS), map[string]string{"Corefile": config}),
			coreDNSService(a, selector.MatchLabels),
			apiobject.New("apps/v1", "Deployment", &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(replicas)), Selector: selector, Template: template,
				Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
					MaxSurge: new(intstr.FromInt(1)), MaxUnavailable: new(intstr.FromInt(unavailable)),
				}},
			}}),
		},
		Workload: &Workload{App: DNSApp, Fingerprint: template.Annotations[state.FingerprintAnnotation], Replicas: replicas},
	}
}

var (
	dnsPorts = []corev1.ContainerPort{
		{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP},
		{Name: "dns-tcp", ContainerPort: 53, Protocol: corev1.ProtocolTCP},
	}
	coreDNSPorts = append(slices.Clip(dnsPorts), corev1.ContainerPort{Name: "metrics", ContainerPort: 9153, Protocol: corev1.ProtocolTCP})
)

func coreDNSPod(a API) corev1.PodSpec {
	resources := requests("100m", "70Mi")
	resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("170Mi")}
	live := httpProbe("http://:8080/health", 10, 5)
	live.InitialDelaySeconds = 60
	return corev1.PodSpec{
		ServiceAccountName: CoreDNS, PriorityClassName: "system-cluster-critical", DNSPolicy: corev1.DNSDefault,
		Tolerations: []corev1.Toleration{
			{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists},
			{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule},
		},
		Volumes: []corev1.Volume{configMapVolume(CoreDNS)},
		Containers: []corev1.Container{{
			Name: CoreDNS, Image: a.image(CoreDNS).Ref(), ImagePullPolicy: corev1.PullIfNotPresent,
			Args: []string{"-conf", "/etc/coredns/Corefile"}, Ports: coreDNSPorts, Resources: resources,
			VolumeMounts:  []corev1.VolumeMount{{Name: CoreDNS, MountPath: "/etc/coredns", ReadOnly: true}},
			LivenessProbe: live, ReadinessProbe: httpProbe("http://:8181/ready", 1, 10),
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_BIND_SERVICE"}, Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

func coreDNSService(a API, selector map[string]string) apiobject.Object {
	service := &corev1.Service{
		ObjectMeta: apiobject.InSystem(DNSApp),
		Spec:       corev1.ServiceSpec{ClusterIP: a.Cluster.Network.DNSAddress().String(), Selector: selector, Ports: servicePorts(coreDNSPorts)},
	}
	service.Labels = map[string]string{state.AppLabel: DNSApp, "kubernetes.io/cluster-service": "true", "kubernetes.io/name": "CoreDNS"}
	if a.cachesDNS() {
		service.Spec.TrafficDistribution = new(corev1.ServiceTrafficDistributionPreferSameNode)
	}
	return apiobject.New("v1", "Service", service)
}

func servicePorts(ports []corev1.ContainerPort) []corev1.ServicePort {
	return lists.Map(ports, func(p corev1.ContainerPort) corev1.ServicePort {
		return corev1.ServicePort{Name: p.Name, Protocol: p.Protocol, Port: p.ContainerPort, TargetPort: intstr.FromInt32(p.ContainerPort)}
	})
}

// Repels says whether a taint keeps CoreDNS off a node for good.
func Repels(t state.Taint) bool {
	switch t.Key {
	case controlPlaneRole, "CriticalAddonsOnly", corev1.TaintNodeNotReady:
		return false
	}
	return t.Effect != string(corev1.TaintEffectPreferNoSchedule)
}
