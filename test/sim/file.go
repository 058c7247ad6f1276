package sim

import (
	"encoding/json"
	"net/netip"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

const (
	clusterName = "sim"
	arch        = "amd64"
	// tunedFlag is the flag that good edits set, and poisonFlag crashes any process.
	tunedFlag  = "tuned"
	poisonFlag = "no-such-flag"
	tierLabel  = "example.com/tier"
	// secretMark starts the value of every secret.
	secretMark = "s3cret-"
	// tokenPath is where the API server gets its secret.
	tokenPath = "/etc/token"
)

// file is the cluster file, but for its nodes. Zero values are left out of it.
type file struct {
	// tuned has the value of tunedFlag by process.
	tuned map[string]int
	// poisoned is the process that gets poisonFlag.
	poisoned string
	maxPods  int
	// staticCPUs sets a kubelet field that needs a drain.
	staticCPUs bool
	// secret numbers the secret among the API server's files.
	secret int
	// One of count and percent is rollout.maxUnavailable.
	count, percent int
	gate           bool
	// release is an index of releases.
	release int
	hold    bool
	// plaintext turns the encryption of Secrets off.
	plaintext bool
	// powerCommand sets reboot.command, and autoRepair sets repair.after.
	powerCommand, autoRepair bool
	// noUpkeep turns the upkeep off.
	noUpkeep bool
	// endpoint sets api.endpoint.
	endpoint bool
	// uncached turns dns.nodeCache off, which is otherwise on in each release that can have it.
	uncached bool
	// service is the tag of the image of a service of the user's.
	service int
	// pooled says that pools choose the nodes.
	pooled bool
	pools  pools
	// addons is nil in a story that leaves them alone. It is replaced, and never edited.
	addons []addon
}

// entry is a node's line in the file.
type entry struct {
	listed, controlPlane, maintenance bool
	zone, tier                        string
	// retired and hidden are for pools. The source does not list a machine that is hidden.
	retired, hidden bool
}

// tunable are the processes that take flags, with their keys in the file.
var (
	tunable = append([]string{component.Kubelet}, pods...)
	keyOf   = map[string]string{
		component.Kubelet: "kubelet", component.Etcd: "etcd", component.APIServer: "apiServer",
		component.ControllerManager: "controllerManager", component.Scheduler: "scheduler",
	}
)

type object = map[string]any

func (f file) settings(name string) object {
	args := object{}
	if n := f.tuned[name]; n > 0 {
		args[tunedFlag] = strconv.Itoa(n)
	}
	if f.poisoned == name {
		args[poisonFlag] = "1"
	}
	settings := object{"args": args}
	if name == component.APIServer && f.secret > 0 {
		settings["files"] = []object{{"name": "token", "path": tokenPath, "content": object{"env": "TOKEN_" + strconv.Itoa(f.secret)}}}
	}
	config := object{}
	if f.maxPods > 0 {
		config["maxPods"] = f.maxPods
	}
	if f.staticCPUs {
		config["cpuManagerPolicy"], config["reservedSystemCPUs"] = "static", "0"
	}
	if name == component.Kubelet && len(config) > 0 {
		settings["config"] = config
	}
	return settings
}

func (m *machine) line() object {
	line := object{"name": m.name, "address": m.address(), "role": clusterfile.Worker}
	if m.entry.controlPlane {
		line["role"] = clusterfile.ControlPlane
	}
	if m.entry.maintenance {
		line["maintenance"] = true
	}
	if m.entry.zone != "" {
		line["zone"] = m.entry.zone
	}
	if m.entry.tier != "" {
		line["labels"] = object{tierLabel: m.entry.tier}
	}
	return line
}

// load reads the file as a command does.
func (w *world) load(rejoin ...netip.Addr) (*clusterfile.Cluster, state.Applied) {
	cluster := w.parse()
	if w.file.pooled {
		cluster = w.choose(cluster, rejoin)
	}
	return cluster, must(plan.NewApplied(cluster, allBundles[cluster.Kubernetes]))
}

// parse writes the file, with its nodes in any order, and reads it.
func (w *world) parse() *clusterfile.Cluster {
	var nodes []object
	for _, i := range w.rand.Perm(len(w.machines)) {
		if m := w.machines[i]; m.entry.listed {
			nodes = append(nodes, m.line())
		}
	}
	components, rollout := object{}, object{"maxUnavailable": w.file.count}
	for _, name := range tunable {
		components[keyOf[name]] = w.file.settings(name)
	}
	if w.file.percent > 0 {
		rollout["maxUnavailable"] = strconv.Itoa(w.file.percent) + "%"
	}
	if w.file.gate {
		rollout["gate"] = []string{"./gate"}
	}
	text := object{
		"apiVersion": clusterfile.APIVersion, "kind": clusterfile.Kind, "name": clusterName, "kubernetes": releases[w.file.release].String(), "upgrade": object{"hold": w.file.hold},
		"nodes": nodes, "components": components, "rollout": rollout, "security": object{"encryptSecrets": !w.file.plaintext},
		"dns":    object{"nodeCache": !w.file.uncached && releases[w.file.release].Minor >= networking.FirstNodeCacheMinor},
		"upkeep": object{"enabled": !w.file.noUpkeep},
	}
	if w.file.powerCommand {
		text["reboot"] = object{"command": []string{powerCommand}}
	}
	if w.file.autoRepair {
		text["repair"] = object{"after": "5m"}
	}
	if w.file.endpoint {
		text["api"] = object{"endpoint": endpoint}
	}
	if w.file.service > 0 {
		text["services"] = []object{{"name": serviceName, "image": serviceImage(w.file.service)}}
	}
	if w.file.pooled {
		w.addPools(text)
	}
	return resolve(must(clusterfile.Parse(must(json.Marshal(text)))))
}

// resolve gives a file its secrets.
func resolve(cluster *clusterfile.Cluster) *clusterfile.Cluster {
	return must(cluster, cluster.Resolve("/cluster", clusterfile.Sources{
		LookupEnv: func(name string) (string, bool) {
			if strings.HasPrefix(name, "SLIPWAY_") {
				return "", false
			}
			return secretMark + name, true
		},
	}))
}

// must is for the file that this package writes, which is always valid.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
