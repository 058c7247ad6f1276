package spec

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/layout"
)

// outrankedProxyFlag matches the flags that have a field in KubeProxyConfiguration, but for
// those of logging.
var outrankedProxyFlag = regexp.MustCompile(`^((conntrack|iptables|ipvs|kube-api|pod)-.*|(healthz-|metrics-)?bind-address.*|` +
	`config-sync-period|detect-local-mode|feature-gates|masquerade-all|nodeport-addresses|oom-score-adj|profiling|show-hidden-metrics-for-version)$`)

// checkComponent checks one key of a components mapping.
func (c *Cluster) checkComponent(e *element) {
	CheckFlags(e, c.Network.CNI != None)
	checkEnvNames(e.get("env"))
	checkImage(e.get("image"))
	for _, item := range e.get("waitFor").items() {
		checkHostPath(item, item.text())
	}
	if e.name() == keyKubelet {
		checkContainerMounts(e.get("mounts"))
	} else {
		checkMounts(e.get("mounts"), e.name() == keyEtcd)
		checkPodEnv(e.get("env"))
		checkNoPrivateKey(e.get("args"))
	}
	checkFiles(e.get("files"))

	switch config := e.get("config"); {
	case !config.given():
	case e.name() == keyKubelet:
		c.ownedKubeletFields().Check(config)
	case e.name() == keyScheduler:
		Scheduler_().Check(config)
	case e.name() == keyKubeProxy:
		c.ownedKubeProxyFields().Check(config)
	}
}

func checkEnvNames(env *element) {
	for _, variable := range env.keys() {
		if !envPattern.MatchString(variable.name()) {
			variable.failKey(envAdvice)
		}
	}
}

func checkImage(image *element) {
	if _, err := name.ParseReference(image.text()); image.text() != "" && (err != nil || strings.Contains(image.text(), "://")) {
		image.fail("%s is not an image reference such as registry.example.com/name:tag", quote(image.text()))
	}
}

// Check reports the fields to which a configuration in the file gives another value.
func (c Config) Check(config *element) {
	for _, f := range slices.Concat(c.rendered, c.kept) {
		e := config.get(strings.Split(f.path, ".")...)
		switch {
		case !e.given():
		case f.value == nil && (e.text() != "" || len(e.children) > 0):
			e.fail("Slipway manages this field; %s", f.advice)
		case f.value != nil && !bytes.Equal(e.json, toJSON(f.value)):
			e.fail("Slipway needs this to be %s; %s", toJSON(f.value), f.advice)
		}
	}
}

var selinuxContext = regexp.MustCompile(`^[\w.]+:[\w.]+:[\w.]+:s\d[\w.,:-]*$`)

var systemFolder = regexp.MustCompile(`^/(bin|boot|dev|etc|home|lib|lib64|opt|proc|root|run|sbin|sys|tmp|usr(/[^/]+)?|var(/lib|/log|/run)?)?$`)

func checkMounts(mounts *element, ofEtcd bool) {
	checkItemNames(mounts)
	seen := firstSeen[string]{}
	for _, mount := range mounts.items() {
		host, target := mount.get("hostPath"), mount.get("mountPath")
		checkHostPath(host, trimSlash(host.text()))
		checkHostPath(target, trimSlash(target.text()))
		if target.text() == "" {
			target = host
		}
		if target.text() == "/" {
			target.fail("cannot mount over the pod's root; give another mountPath")
		}
		if at := trimSlash(target.text()); ofEtcd && (at == layout.EtcdData || strings.HasPrefix(at+"/", layout.EtcdData+"/member/")) {
			target.fail("cannot mount over etcd's data; mount the disk at %s on the host instead", layout.EtcdData)
		}
		if first := seen.again(trimSlash(target.text()), target); first != nil {
			target.fail("duplicate mount path; it is also on line %d", first.line())
		}
		if label := mount.get("selinuxLabel"); label.text() != "" && label.text() != "shared" && !selinuxContext.MatchString(label.text()) {
			label.fail(`must be "shared" or a full context, such as system_u:object_r:container_file_t:s0`)
		} else if dir := trimSlash(host.text()); label.text() != "" && systemFolder.MatchString(dir) {
			label.fail("would relabel all of %s, which the host itself needs; mount a folder of your own", quote(dir))
		}
	}
}

func checkFiles(files *element) {
	checkItemNames(files)
	seen := firstSeen[string]{}
	for _, file := range files.items() {
		checkFile(file)
		if first := seen.again(file.get("path").text(), file.get("path")); first != nil {
			file.get("path").fail("duplicate file path; it is also on line %d", first.line())
		}
	}
}

func checkFile(file *element) {
	target := file.get("path")
	checkHostPath(target, target.text())
	if target.text() != "" && !target.failed && ownsPath(target.text()) {
		target.fail("Slipway manages %s; choose another path", quote(target.text()))
	}
	content, source := file.get("content"), file.get("source")
	switch {
	case content.failed || source.failed:
	case content.given() && source.text() != "":
		source.failKey("a file has content or source, not both")
	case !content.given() && source.text() == "":
		file.fail("a file needs content or source")
	}
}

func checkItemNames(list *element) {
	seen := firstSeen[string]{}
	for _, item := range list.items() {
		e := item.get("name")
		if e.text() != "" && len(validation.IsDNS1123Label(e.text())) > 0 {
			e.fail("%s is not a valid name: use up to 63 lower-case letters, digits and -, with a letter or digit at each end", quote(e.text()))
		}
		if first := seen.again(e.text(), e); first != nil {
			e.fail("duplicate name %s; it is also on line %d", quote(e.text()), first.line())
		}
	}
}

// maxPath is Linux's limit on the length of a path.
const maxPath = 4095

// checkHostPath checks a path on a host or in a pod, if one is given.
func checkHostPath(e *element, p string) {
	switch {
	case p == "":
	case !path.IsAbs(p):
		e.fail("%s must be an absolute path", quote(p))
	case len(p) > maxPath || strings.ContainsFunc(p, unicode.IsControl):
		e.fail("a path has at most %d bytes and no control characters", maxPath)
	case path.Clean(p) != p:
		e.fail("%s is not a plain path; did you mean %s?", quote(p), quote(path.Clean(p)))
	}
}

// checkKubelets checks the settings that each kubelet gets from all layers. Nodes with the same
// settings cost one check.
func (c *Cluster) checkKubelets(root *element, sources []layers, given coverage) {
	passed := map[string]bool{}
	for i := range c.Nodes {
		kubelet := &c.Nodes[i].Components.Kubelet
		key := string(toJSON(kubelet.Args)) + string(kubelet.Config)
		if passed[key] {
			continue
		}
		before := len(root.Problems())
		CheckKubelet(kubelet.Config, kubelet.Args, sources[i], given == wholeFile)
		passed[key] = len(root.Problems()) == before
	}
}
