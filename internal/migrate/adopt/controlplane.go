package adopt

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const externalEtcd = "its etcd is external, and Slipway manages only one that is stacked on the control-plane hosts"

func (r *reader) readControlPlane() {
	listed := r.node.Components
	for _, p := range []part{
		{component.Etcd, func(c *clusterfile.Components, pod clusterfile.StaticPod, _ json.RawMessage) { c.Etcd = pod }, listed.Etcd, nil},
		{component.APIServer, func(c *clusterfile.Components, pod clusterfile.StaticPod, _ json.RawMessage) {
			c.APIServer = pod
		}, listed.APIServer, nil},
		{component.ControllerManager, func(c *clusterfile.Components, pod clusterfile.StaticPod, _ json.RawMessage) {
			c.ControllerManager = pod
		}, listed.ControllerManager, nil},
		{component.Scheduler, func(c *clusterfile.Components, pod clusterfile.StaticPod, config json.RawMessage) {
			c.Scheduler = clusterfile.Scheduler{StaticPod: pod, Config: config}
		}, listed.Scheduler.StaticPod, listed.Scheduler.Config},
	} {
		switch manifest, present := r.found.Pods[p.name]; {
		case !present && p.name == component.Etcd:
			r.obstacle(externalEtcd)
		case !present:
			r.obstacle("it has no %s", layout.Manifest(p.name))
		case manifest != nil: // or else the host has said why not
			r.readPod(p, manifest)
		}
	}
	r.readNames()
	if policy := r.found.AuditPolicy; policy != nil && r.cluster.Security.AuditPolicy == nil && !r.hasDefaultAuditPolicy() {
		r.Unmentioned = append(r.Unmentioned, "security.auditPolicy")
	}
}

func (r *reader) hasDefaultAuditPolicy() bool {
	return len(leavesNotIn(r.found.AuditPolicy, r.defaultFile(component.APIServer, layout.AuditPolicy))) == 0
}

// implied lists the flags of static pods that a cluster file need not have, because Slipway achieves
// the same.
var implied = map[string]map[string]string{
	component.Etcd: {
		"initial-cluster":               anyValue,
		"initial-cluster-state":         anyValue,
		"initial-cluster-token":         anyValue,
		"initial-election-tick-advance": anyValue,
	},
	component.APIServer: {"encryption-provider-config": anyValue, "anonymous-auth": "true"},
	component.Scheduler: {"config": anyValue, "kubeconfig": layout.Kubernetes + "/scheduler.conf", "leader-elect": "true"},
}

func (r *reader) readPod(p part, manifest json.RawMessage) {
	live, err := kubeadm.ParsePod(p.name, manifest)
	if err != nil {
		r.obstacle("%s cannot be taken over: %v", layout.Manifest(p.name), err)
		return
	}
	if live.Version() == "" {
		r.obstacle("the tag of %s does not say its version", live.Image)
	}
	servers := live.Flags.Last("etcd-servers")
	usesLocalEtcd := strings.Contains(servers, "//127.0.0.1:") || strings.Contains(servers, "//"+r.node.IP().String()+":")
	if servers != "" && !usesLocalEtcd {
		r.obstacle(externalEtcd)
	}
	if live.Flags["audit-log-path"] != nil {
		for _, limit := range []string{"audit-log-maxage", "audit-log-maxbackup"} {
			if live.Flags[limit] == nil {
				live.Flags[limit] = []string{"0"} // Slipway's own would delete the older logs
			}
		}
	}
	pod := clusterfile.StaticPod{Args: r.readFlags(p, live.Flags, implied[p.name]), Env: r.readEnv(p, live.Env)}
	const verify = "kubelet-certificate-authority"
	prefersInternalIP := strings.HasPrefix(live.Flags.Last("kubelet-preferred-address-types"), "InternalIP")
	if p.name == component.APIServer && live.Flags[verify] == nil && !prefersInternalIP {
		// This API server reaches kubelets at addresses that their certificates lack, so it cannot verify them.
		pod.Args[verify] = nil
		if _, mentioned := p.listed.Args[verify]; !mentioned {
			r.Unmentioned = append(r.Unmentioned, p.name+" --"+verify+": null")
		}
	}
	pod.Mounts = r.readMounts(p, live, pod.Args)
	for _, name := range component.StockFlags(r.bare, p.name) {
		// etcd's usual flags differ between releases, so a missing one was not necessarily removed.
		removed := p.name != component.Etcd && live.Flags[name] == nil && r.defaults[p.name].Args[name] != nil
		if removed && objectionTo(r.cluster, p.asComponents(clusterfile.StaticPod{Args: clusterfile.Args{name: nil}}, nil)).Message == "" {
			pod.Args[name] = nil
		}
	}
	if !isUpstream(live.Image) {
		if r.found.Claimed.System.Runtime.TakesImages() {
			r.drop("%s runs the image %s, and gets the bundle's instead", p.name, live.Image)
		} else {
			pod.Image = live.Image
		}
	}
	var config json.RawMessage
	if p.name == component.Scheduler {
		config = r.readConfig(p, r.found.SchedulerConfig, r.defaultFile(p.name, r.defaults[p.name].Args["config"][0]))
	}
	p.set(&r.Components, pod, config)
	for _, path := range otherEdits(p.name, manifest) {
		r.drop("the manifest of %s sets %s", p.name, path)
	}
}

// kubeadmMounts finds the folders that kubeadm mounts for CAs and volume plugins.
var kubeadmMounts = regexp.MustCompile(`^(/etc/ssl/certs|/etc/pki(/ca-trust|/tls/certs)?|` +
	`(/etc|/usr/share|/usr/local/share)/ca-certificates|` +
	`/usr/libexec/kubernetes/kubelet-plugins/volume/exec)$`)

func (r *reader) readMounts(p part, live kubeadm.Pod, carried clusterfile.Args) (mounts []clusterfile.Mount) {
	rendered := r.defaults[p.name]
	for _, m := range live.Mounts {
		holds := func(flag string) bool { return live.Flags[flag] != nil && live.MountOf(live.Flags.Last(flag)) == m }
		needed := false
		for _, values := range carried {
			needed = needed || slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, m.MountPath) })
		}
		isOwn := slices.ContainsFunc(rendered.Mounts(), func(own clusterfile.Mount) bool { return own.MountPath == m.MountPath })
		switch {
		case m.HostPath == "":
			r.drop("%s mounts %s at %s, which is no path of the host", p.name, m.Name, m.MountPath)
			continue
		case m.HostPath == m.MountPath && (isOwn || kubeadmMounts.MatchString(m.MountPath) && !needed):
			continue
		case isOwn && (m.MountPath == layout.EtcdData || strings.HasPrefix(m.MountPath, layout.Kubernetes+"/")):
			r.obstacle("%s has %s from %s, and Slipway needs it at that very path of the host", p.name, m.MountPath, m.HostPath)
			continue
		case !needed && (holds("encryption-provider-config") || p.name == component.Scheduler && holds("config")):
			continue // Slipway keeps that file at a path of its own
		}
		mount := clusterfile.Mount{
			Name:        strings.TrimPrefix(m.Name, "extra-"),
			HostPath:    m.HostPath,
			MountPath:   m.MountPath,
			ReadOnly:    m.ReadOnly,
			Propagation: m.Propagation,
		}
		for slices.ContainsFunc(mounts, func(other clusterfile.Mount) bool { return other.Name == mount.Name }) {
			mount.Name += "-2" // one volume may be mounted twice
		}
		if !r.accepts(p.name, "mount at "+m.MountPath, p.asComponents(clusterfile.StaticPod{Mounts: []clusterfile.Mount{mount}}, nil)) {
			continue
		}
		mounts = append(mounts, mount)
		isListed := slices.ContainsFunc(p.listed.Mounts, func(other clusterfile.Mount) bool { return other.MountPath == m.MountPath })
		isFile := slices.ContainsFunc(p.listed.Files, func(f clusterfile.File) bool { return f.Path == m.MountPath })
		isCABundle := m.MountPath == layout.ExtraCAs && r.cluster.Trust.CABundle != ""
		if !isListed && !isFile && !isCABundle {
			r.Unmentioned = append(r.Unmentioned, p.name+" mount at "+m.MountPath)
		}
	}
	return mounts
}

// usual finds the leaves of a manifest that are read elsewhere, or are as kubeadm or Slipway writes them.
var usual = regexp.MustCompile(`^(apiVersion|kind|status\..*|` +
	`metadata\.(name|namespace|labels\.(component|tier)|annotations\.(kubeadm\.kubernetes\.io|slipway)/.*)|` +
	`spec\.(containers|volumes|hostNetwork|priority|priorityClassName)|` +
	`container\.(name|image|imagePullPolicy|command|args|volumeMounts|ports|env|\w+Probe\.httpGet\..*))=|` +
	`^spec\.securityContext\.seccompProfile\.type="RuntimeDefault"$|` +
	`^container\.resources\.requests\.(cpu="(100|200|250)m"|memory="100Mi")$|` +
	`^container\.\w+Probe\.(timeoutSeconds=15|initialDelaySeconds=10|periodSeconds=(1|10)|failureThreshold=(3|8|24|240))$`)

// otherEdits names the fields of a manifest that a cluster file has no key for.
func otherEdits(name string, manifest json.RawMessage) []string {
	var pod struct {
		Spec struct{ Containers []json.RawMessage }
	}
	_ = json.Unmarshal(manifest, &pod) // it has been read as a pod
	all := leaves(manifest)
	var edits []string
	for _, text := range pod.Spec.Containers {
		var c struct {
			Name string
			Env  []struct {
				Name      string
				ValueFrom json.RawMessage
			}
		}
		if _ = json.Unmarshal(text, &c); c.Name != name {
			edits = append(edits, "the further container "+c.Name)
			continue
		}
		all = append(all, leaves(text, "container")...)
		for _, v := range c.Env {
			if v.ValueFrom != nil {
				edits = append(edits, "the variable "+v.Name+" by valueFrom")
			}
		}
	}
	for _, l := range all {
		if !usual.MatchString(l.path() + "=" + string(l.value)) {
			edits = append(edits, l.path())
		}
	}
	return edits
}

// readNames carries over the names in the API server's certificate, so that existing kubeconfigs keep
// working.
func (r *reader) readNames() {
	for _, name := range r.lostNames(component.APIServer, layout.PKI+"/apiserver.crt") {
		r.ExtraNames, r.Unmentioned = append(r.ExtraNames, name), append(r.Unmentioned, name+" in api.extraNames")
	}
	for _, path := range []string{layout.PKI + "/etcd/server.crt", layout.PKI + "/etcd/peer.crt"} {
		if lost := slices.DeleteFunc(r.lostNames(component.Etcd, path), func(name string) bool { return name == "::1" }); len(lost) > 0 {
			r.drop("%s is also for %s", path, strings.Join(lost, ", "))
		}
	}
}

func namesOf(s state.Subject) []string {
	return slices.Concat(s.DNSNames, lists.Map(s.IPs, netip.Addr.String))
}

// lostNames returns the names that a certificate has now, and that Slipway's would lack.
func (r *reader) lostNames(name, path string) []string {
	certificates := r.defaults[name].Certificates
	wanted := namesOf(certificates[slices.IndexFunc(certificates, func(c state.Certificate) bool { return c.Path == path })].Subject)
	return slices.DeleteFunc(namesOf(r.found.Claimed.Credentials[path].Subject), func(name string) bool {
		return slices.Contains(wanted, name)
	})
}
