//go:build e2e && long

package e2e

import (
	"encoding/base64"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// planted are secrets that only their value gives away.
var planted = struct{ env, old, file, registry, byHand, token, inPlace, argument string }{
	"plum-of-the-env", "quince-since-changed", "rowan-of-a-file", "sloe-of-a-registry", "tamarind-by-hand", "ugli-in-a-config", "vine-in-place", "walnut-of-a-command",
}

// TestLongSupportBundle has a node whose API server is stopped, and whose logs and files are strewn with its real keys.
func TestLongSupportBundle(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Spares: 1}).WithEnv("CURRENT="+planted.env, "CHANGED="+planted.old, "REGISTRY="+planted.registry)
	h := r.Host("cp1")
	r.WriteFile("file.secret", planted.file)
	r.Edit(func(f *rig.File) {
		env := map[string]rig.Value{"ONE": {Env: "CURRENT"}, "TWO": {Env: "CHANGED"}}
		f.Components.Kubelet.Env, f.Components.Scheduler.Env = env, map[string]rig.Value{"ONE": {Text: planted.inPlace}}
		f.Runtime.Registries = []rig.Registry{{Name: "registry.example.com", Username: "ops", Password: rig.Value{Env: "REGISTRY"}}}
		f.Files = []rig.HostFile{{Name: "own", Path: rig.Scratch + "/own", Content: rig.Value{File: "file.secret"}}}
		f.Services = []rig.Service{{
			Name: "talker", Command: []string{"env", "X=" + planted.argument, "tail", "-n+1", "-F", rig.Scratch + "/said"},
			Env: map[string]rig.Value{"THREE": {Text: planted.inPlace}},
		}}
	})
	r.Apply().OK()
	healthy := takeSupportBundle(r, "healthy.tar.gz")
	r.Contains("the API's facts", healthy["api.json"], `"Ready": true`)

	dump, secrets := keyMaterial(r, h)
	jwt := strings.TrimSpace(r.Kube().Run("create", "token", "coredns", "--namespace=kube-system"))
	plain := []string{planted.env, planted.old, planted.file, planted.registry, planted.byHand, planted.token, planted.inPlace, jwt}
	// Once as their files have them, and once with nothing around them.
	said := dump + strings.Join(append(secrets, plain...), "\n") + "\nthe end\n"
	secrets = append(append(secrets, plain...), jwt[strings.LastIndex(jwt, ".")+1:], "PRIVATE KEY", planted.argument)
	secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte("ops:"+planted.registry)))
	h.Write(rig.Scratch+"/said", said)
	r.Eventually("the keys to be logged", func() error {
		return h.Try("journalctl", "--unit=slipway-service-talker", "--grep=^the end$").Err()
	})
	r.Contains("the host's own log", r.Slipway("logs", "cp1", "talker").OK(), secrets[0], planted.byHand)

	const manifests, config = "/etc/kubernetes/manifests/", "/var/lib/kubelet/config.yaml"
	h.Write(config, h.Read(config)+"# "+planted.byHand+"\ntoken: "+planted.token+"\n"+h.Read(pkiDir+"/ca.key"))
	scheduler := h.Read(manifests + "kube-scheduler.yaml")
	h.Write(manifests+"kube-scheduler.yaml", strings.Replace(scheduler, "    env:\n", "    env:\n    - {name: DSN, value: "+planted.byHand+"}\n", 1))
	r.Contains("the edited manifest", h.Read(manifests+"kube-scheduler.yaml"), planted.byHand)
	h.Run("systemctl", "stop", "kubelet")
	h.Run("pkill", "-KILL", "--exact", "kube-apiserver")
	h.AwaitGone("kube-apiserver")
	r.Edit(func(f *rig.File) { f.Nodes = append(f.Nodes, r.Spares()...) })
	r.Host("spare1").Stop()

	entries := takeSupportBundle(r.WithEnv("CHANGED=something-else"), "down.tar.gz", "spare1: the host could not be read", "the API could not be read")
	for name, text := range entries {
		r.Lacks(name, text, secrets...)
	}
	for name, want := range map[string]string{
		"manifest.json": `"format": 1`, "cluster.yaml": "talker", "status.json": "the API cannot be read", "history.json": "apply", "etcd.json": "cp1",
		"nodes/cp1/facts.json": config, "nodes/cp1/machine.json": strings.TrimSpace(h.Run("uname", "-r")),
		"nodes/cp1/files" + config: "KubeletConfiguration", "nodes/cp1/files" + manifests + "kube-scheduler.yaml": "DSN",
		"nodes/cp1/files" + manifests + "kube-apiserver.yaml": "--etcd-servers=", "nodes/cp1/files/etc/containerd/config.toml": "certs.d",
		"nodes/cp1/logs/kube-apiserver.log": "Serving securely", "nodes/cp1/logs/etcd.log": "ready to serve", "nodes/cp1/logs/kubelet.log": "Started kubelet",
		"nodes/cp1/logs/slipway-service-talker.log": "the end",
	} {
		r.Contains(name, entries[name], want)
	}
	r.Contains("the registry's settings", entries["nodes/cp1/files/etc/containerd/certs.d/registry.example.com/hosts.toml"], "Authorization")
	r.Logf("searched %d entries for %d secrets", len(entries), len(secrets))
}

// keyMaterial returns the text of all that holds keys on a host, and each line of those keys.
func keyMaterial(r *rig.Rig, h rig.Host) (dump string, secrets []string) {
	paths := strings.Fields(h.Run("grep", "-rlE", "PRIVATE KEY|client-key-data|secretbox", "/etc/kubernetes", "/var/lib/kubelet/pki"))
	r.Contains("the files with keys", strings.Join(paths, " "), "/ca.key", "/sa.key", "/encryption.yaml", "/scheduler.conf", "/kubelet-client-")
	dump = h.Run(append([]string{"cat"}, paths...)...)
	keys := dump
	for _, m := range regexp.MustCompile(`(client-key-data|secret): (\S+)`).FindAllStringSubmatch(dump, -1) {
		decoded, err := base64.StdEncoding.DecodeString(m[2])
		r.NoError(err)
		secrets, keys = append(secrets, m[2]), keys+string(decoded)
	}
	for _, m := range regexp.MustCompile(`PRIVATE KEY-----\n([^-]+)-----END`).FindAllStringSubmatch(keys, -1) {
		for line := range strings.FieldsSeq(m[1]) {
			if len(line) >= 32 { // a last line may be short enough to be anything
				secrets = append(secrets, line)
			}
		}
	}
	return dump, secrets
}

// takeSupportBundle returns the entries by name.
func takeSupportBundle(r *rig.Rig, name string, notes ...string) map[string]string {
	r.Slipway("support-bundle", "--to", name, "--tail=-1").Exits(rig.Done, notes...)
	info, err := os.Stat(r.Path(name))
	r.NoError(err)
	rig.Equal(r, "the archive's mode", info.Mode(), 0o600)
	folder := r.TempDir()
	r.Local("tar", "-xf", name, "--strip-components=1", "-C", folder).OK()
	entries := map[string]string{}
	r.NoError(fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(folder + "/" + path)
		entries[path] = string(content)
		return err
	}))
	return entries
}
