//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	secretCount     = 1000
	secretNamespace = "--namespace=many"
)

func makeSecrets(r *rig.Rig) {
	r.Helper()
	kube := r.Kube()
	kube.Run("create", "namespace", "many")
	list := struct {
		metav1.TypeMeta
		Items []corev1.Secret `json:"items"`
	}{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
	for i := range secretCount {
		list.Items = append(list.Items, corev1.Secret{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)},
			StringData: map[string]string{"key": fmt.Sprint("value of s", i)}, Immutable: new(i%2 == 0),
		})
	}
	r.WriteJSON("secrets.json", list)
	kube.Run("create", secretNamespace, "--validate=false", "--filename=secrets.json")
}

// expectSecrets reads them through each of the hosts' own API servers.
func expectSecrets(r *rig.Rig, hosts ...rig.Host) {
	r.Helper()
	kube := r.Kube()
	for _, h := range hosts {
		answer := h.Curl("https://127.0.0.1:6443/api/v1/namespaces/many/secrets", kube.CurlOptions(h)...)
		right := slices.DeleteFunc(rig.Decode[corev1.SecretList](r, answer.Body).Items, func(s corev1.Secret) bool { return string(s.Data["key"]) != "value of "+s.Name })
		rig.Equal(r, "the Secrets that "+h.Name+" can read", len(right), secretCount)
	}
}

// expectWorkloads expects the app to be whole, and a new pod to be placed and to reach it.
func expectWorkloads(r *rig.Rig, pod string) {
	r.Helper()
	kube := r.Kube()
	kube.Run("rollout", "status", "deployment", app, "--timeout=3m")
	kube.Serve(pod, r.Host("w2"))
	r.Eventually("a new pod to reach the app by its name", func() error {
		return kube.Try("exec", pod, "--", "/workload", "get", "http://"+app+".default.svc.cluster.local").Err()
	})
}

type certificate struct {
	Node, Path, Expires, ServedAt, ServedExpires string
	IsCA                                         bool
}

func listCerts(r *rig.Rig) []certificate {
	r.Helper()
	return rig.Decode[struct{ Certificates []certificate }](r, r.Slipway("certs", "--output=json").OK()).Certificates
}

func testCerts(r *rig.Rig) {
	listed, served := map[string][]string{}, 0
	for _, c := range listCerts(r) {
		if listed[c.Node] = append(listed[c.Node], c.Path); c.ServedAt != "" {
			served++
			rig.Equal(r, c.Path+" on "+c.Node+" as served", c.ServedExpires, c.Expires)
		}
	}
	rig.Equal(r, "how many are served", served, 3*6+2)
	for _, h := range nodes(r) {
		onDisk := strings.Fields(h.Run("find", "/etc/kubernetes", kubeletPKI, "-name", "*.crt", "-o", "-name", "*-current.pem", "-o", "-name", "*.conf", "-not", "-name", "kubelet.conf"))
		rig.Equal(r, "the certificates of "+h.Name, slices.Sorted(slices.Values(listed[h.Name])), slices.Sorted(slices.Values(onDisk)))
	}
	r.Slipway("certs").Exits(rig.Done, "apiserver.crt", "364 days", "the same")
}

// testRestore gives the node cp1 the spare's host, and so a new address.
func testRestore(r *rig.Rig) {
	r = r.StartS3()
	const bucket = "s3://backups/prod"
	kube, recipient := r.Kube(), ageKeyPair(r, "key.txt")
	takeBackup(r, bucket, recipient)
	takeBackup(r, "whole.age", recipient)
	kube.Run("create", "configmap", "after-the-backup")
	revision := func() int {
		n, err := strconv.Atoi(r.Kube().Run("create", "configmap", "revision", "--output=jsonpath={.metadata.resourceVersion}"))
		r.NoError(err)
		r.Kube().Run("delete", "configmap", "revision")
		return n
	}
	lastRevision, before := revision(), pids(nodes(r)...)

	archive, err := os.ReadFile(r.Path("whole.age"))
	r.NoError(err)
	r.WriteFile("short.age", string(archive[:len(archive)-1]))
	archive[len(archive)/2]++
	r.WriteFile("altered.age", string(archive))
	ageKeyPair(r, "other.txt")
	restore := func(from, identity string, flags ...string) rig.Result {
		return r.Slipway(append([]string{"restore", "--yes", "--from=" + from, "--identity=" + identity}, flags...)...)
	}
	restore("short.age", "key.txt", "--allow=outage").Exits(rig.Failed, "truncated")
	restore("altered.age", "key.txt", "--allow=outage").Exits(rig.Failed, "altered")
	restore("whole.age", "other.txt", "--allow=outage").Exits(rig.Failed, "another key")
	restore("whole.age", "key.txt").Exits(rig.Refused, "--allow outage")
	rig.Equal(r, "processes after the refusals", pids(nodes(r)...), before)
	rig.Equal(r, "etcd's folder after the refusals", r.Host("cp1").Run("ls", "/var/lib/etcd"), "member\n")

	for _, h := range r.ControlPlanes() {
		h.Wipe()
	}
	expectAdvice(r, "control-plane-lost", "every control-plane host is blank", "slipway restore --from BACKUP")
	r.Edit(func(f *rig.File) {
		moved, spare := f.Node(r.Host("cp1")), r.Spares()[0]
		moved.Address, moved.SSH = spare.Address, spare.SSH
	})
	restore(bucket, "key.txt").Exits(rig.Refused, "cp1 was at "+r.Host("cp1").Address, "--lost cp1")
	r.Kill(func(e rig.Event) bool { return e.Kind == "done" && e.Component == "etcd" }, "restore", "--from="+bucket, "--identity=key.txt", "--lost=cp1")
	resumed := restore(bucket, "key.txt", "--lost=cp1").Exits(rig.Done, "is back")
	r.Lacks("the run that resumes", resumed.Output(), "begin a new generation")

	members := []rig.Host{r.Host("spare1"), r.Host("cp2"), r.Host("cp3")}
	r.Slipway("status").Exits(rig.Done)
	rig.Equal(r, "the voters", etcdVoters(r, members[0]), hostNames(r.ControlPlanes()))
	expectSecrets(r, members...)
	r.Kube().Try("get", "configmap", "after-the-backup").Exits(1, "NotFound")
	if now := revision(); now <= lastRevision+1e6 {
		r.Errorf("the revision is %d, and clients had seen %d", now, lastRevision)
	}
	for _, h := range r.Workers() {
		rig.Equal(r, "the app's processes on "+h.Name, h.Processes()["workload"], before[h.Name]["workload"])
	}
	expectWorkloads(r, "after-restore")
}

// awaitFenced waits until the hosts run their kubelets, and nothing of the control plane.
func awaitFenced(r *rig.Rig, hosts ...rig.Host) {
	r.Helper()
	for _, h := range hosts {
		r.Eventually("the control plane on "+h.Name+" to be stopped", func() error {
			running, manifests := h.Processes(), h.Run("ls", "/etc/kubernetes/manifests")
			if manifests != "" || running["etcd"] != nil || running["kube-apiserver"] != nil || running["kubelet"] == nil {
				return fmt.Errorf("it has the manifests %q, and runs %v", manifests, running)
			}
			return nil
		})
	}
}

func testRecover(r *rig.Rig) {
	survivor, lost := r.Host("cp3"), []rig.Host{r.Host("spare1"), r.Host("cp2")}
	recoverFrom := func(flags ...string) rig.Result {
		return r.Slipway(append([]string{"recover", "--yes", "--from=cp3"}, flags...)...)
	}
	recoverFrom().Exits(rig.Refused, "has its quorum")
	r.Kube().Run("create", "configmap", "before-the-loss")
	survivor.Etcdctl("get", "/registry/configmaps/default/before-the-loss").OK() // it has caught up
	for _, h := range lost {
		h.Stop()
	}
	expectAdvice(r, "quorum-lost", "slipway recover --from cp3 --lost cp1,cp2")
	recoverFrom("--lost=cp2").Exits(rig.Refused, "--lost cp1,cp2")
	r.Kill(func(e rig.Event) bool { return e.Kind == "started" && e.Component == "etcd" }, "recover", "--from=cp3", "--lost=cp1,cp2")
	recoverFrom("--lost=cp1,cp2").Exits(rig.Done, "is back", "cp1 is lost")

	rig.Equal(r, "the voters", etcdVoters(r, survivor), []string{"cp3"})
	expectSecrets(r, survivor)
	r.Kube().Run("get", "configmap", "before-the-loss")
	r.Kube().Run("create", "configmap", "after-the-recovery")
	for _, h := range r.Workers() {
		r.Lacks("the balancer on "+h.Name, h.Read("/etc/slipway/balancer.json"), lost[0].Address, lost[1].Address)
	}
	expectWorkloads(r, "after-recovery")

	// Together they would have the old quorum.
	for _, h := range lost {
		h.Start()
	}
	awaitFenced(r, lost...)
	r.Slipway("status").Exits(rig.Attention, "cp2 has the control plane from before a restore")
	events := r.Apply("--output=json").Exits(rig.Done).Events()
	rig.Equal(r, "the control planes that were stopped", rig.Batches(events, "stop the control plane of an older generation"), [][]string{{"cp1", "cp2"}})
	rig.Equal(r, "the voters", etcdVoters(r, survivor), hostNames(r.ControlPlanes()))
	for _, h := range append(lost, survivor) {
		r.Contains("etcd on "+h.Name, h.Etcdctl("get", "--keys-only", "--consistency=s", "/registry/configmaps/default/after-the-recovery").OK(), "after-the-recovery")
		r.Contains("what "+h.Name+" keeps aside", h.Run("find", "/var/lib/etcd", "-path", "*/before-restore-*"), "/member/snap/db", "/pki/encryption.yaml")
	}
	r.Slipway("status").Exits(rig.Done, "cp3 keeps data and unencrypted keys", "/var/lib/etcd/before-restore-")
}
