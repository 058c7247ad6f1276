package validate

import (
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// TrimSlash returns a folder without its trailing slash. The root keeps it.
func TrimSlash(folder string) string {
	if folder == "/" {
		return folder
	}
	return strings.TrimSuffix(folder, "/")
}

// maxPath is Linux's limit on the length of a path.
const maxPath = 4095

// HostPath checks a path on a host or in a pod, if one is given.
func HostPath(e *yamltree.Element, p string) {
	switch {
	case p == "":
	case !path.IsAbs(p):
		e.Fail("%s must be an absolute path", yamltree.Quote(p))
	case len(p) > maxPath || strings.ContainsFunc(p, unicode.IsControl):
		e.Fail("a path has at most %d bytes and no control characters", maxPath)
	case path.Clean(p) != p:
		e.Fail("%s is not a plain path; did you mean %s?", yamltree.Quote(p), yamltree.Quote(path.Clean(p)))
	}
}

var selinuxContext = regexp.MustCompile(`^[\w.]+:[\w.]+:[\w.]+:s\d[\w.,:-]*$`)

var systemFolder = regexp.MustCompile(
	`^/(bin|boot|dev|etc|home|lib|lib64|opt|proc|root|run|sbin|sys|tmp|usr(/[^/]+)?|var(/lib|/log|/run)?)?$`)

// Mounts checks the list of a container's mounts. Those of etcd must not hide its data.
func Mounts(mounts *yamltree.Element, ofEtcd bool) {
	ItemNames(mounts)
	seen := yamltree.FirstSeen[string]{}
	for _, mount := range mounts.Items() {
		host, target := mount.Get("hostPath"), mount.Get("mountPath")
		HostPath(host, TrimSlash(host.Text()))
		HostPath(target, TrimSlash(target.Text()))
		if target.Text() == "" {
			target = host
		}
		if target.Text() == "/" {
			target.Fail("cannot mount over the pod's root; give another mountPath")
		}
		at := TrimSlash(target.Text())
		hidesEtcdData := at == layout.EtcdData || strings.HasPrefix(at+"/", layout.EtcdData+"/member/")
		if ofEtcd && hidesEtcdData {
			target.Fail("cannot mount over etcd's data; mount the disk at %s on the host instead", layout.EtcdData)
		}
		seen.Unique(at, target, "mount path")
		if label := mount.Get("selinuxLabel"); label.Text() != "" && label.Text() != "shared" && !selinuxContext.MatchString(label.Text()) {
			label.Fail(`must be "shared" or a full context, such as system_u:object_r:container_file_t:s0`)
		} else if dir := TrimSlash(host.Text()); label.Text() != "" && systemFolder.MatchString(dir) {
			label.Fail("would relabel all of %s, which the host itself needs; mount a folder of your own", yamltree.Quote(dir))
		}
	}
}

// ContainerMounts is like Mounts, for a container that containerd runs without a kubelet.
func ContainerMounts(mounts *yamltree.Element) {
	Mounts(mounts, false)
	for _, mount := range mounts.Items() {
		BindPath(mount.Get("hostPath"))
		BindPath(mount.Get("mountPath"))
	}
}

// BindPath checks that containerd's command line can mount a path.
func BindPath(e *yamltree.Element) {
	if strings.ContainsAny(e.Text(), `,"`) {
		e.Fail("containerd cannot mount a path that has a comma or a double quote")
	}
}

// Files checks a list of files to write on a host, which must have distinct names and paths.
func Files(files *yamltree.Element) {
	ItemNames(files)
	seen := yamltree.FirstSeen[string]{}
	for _, file := range files.Items() {
		File(file)
		seen.Unique(file.Get("path").Text(), file.Get("path"), "file path")
	}
}

// File checks one file to write on a host.
func File(file *yamltree.Element) {
	target := file.Get("path")
	HostPath(target, target.Text())
	if target.Text() != "" && !target.Failed && owned.Path(target.Text()) {
		target.FailAs(yamltree.Reserved, "Slipway manages %s; choose another path", yamltree.Quote(target.Text()))
	}
	content, source := file.Get("content"), file.Get("source")
	switch {
	case content.Failed || source.Failed:
	case content.Given() && source.Text() != "":
		source.FailKey("a file has content or source, not both")
	case !content.Given() && source.Text() == "":
		file.Fail("a file needs content or source")
	}
}

// ReadMode reads permission bits as chmod does: always in octal.
func ReadMode(e *yamltree.Element) uint32 {
	text := e.ReadText()
	bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 32)
	if err != nil || bits == 0 || bits > 0o777 {
		e.Fail(`%s is not a file mode; write it in octal, from "0001" to "0777"`, yamltree.Quote(text))
		return 0
	}
	// Tools that rewrite YAML turn 0644 into 420, which is an odd mode but a valid one.
	decimal, err := strconv.Atoi(text)
	couldBeDecimal := err == nil && text[0] != '0' && !e.Quoted() && decimal <= 0o777
	if couldBeDecimal && !usualMode(bits) {
		e.Fail(`%s could be octal or decimal; write "0%s" or "%#o"`, text, text, decimal)
	}
	return uint32(bits)
}

// usualMode reports whether all who have access can read, and none has more than the owner.
func usualMode(bits uint64) bool {
	owner := bits >> 6
	for _, others := range []uint64{bits >> 3 & 7, bits & 7} {
		if others&^owner != 0 || others != 0 && others&4 == 0 {
			return false
		}
	}
	return owner&4 != 0
}

// DataFolders checks a paths mapping, which moves the data of etcd, containerd or the kubelet.
func DataFolders(e *yamltree.Element) {
	usual := map[string]string{"etcd": layout.EtcdData, "containerd": layout.ContainerdData, "kubelet": layout.KubeletData}
	for _, key := range e.Keys() {
		dir := TrimSlash(key.Text())
		switch HostPath(key, dir); {
		case dir == "" || dir == usual[key.Name()] || key.Failed:
		case !plainPath.MatchString(dir):
			key.Fail("a data folder's path has only letters, digits, and . _ - /")
		case systemFolder.MatchString(dir) || noDataBelow.MatchString(dir) || owned.Path(dir):
			key.Fail("%s is no place for data; give a folder of its own, such as /data/%s", yamltree.Quote(dir), key.Name())
		}
	}
}

var (
	plainPath   = regexp.MustCompile(`^[\w./-]+$`)
	noDataBelow = regexp.MustCompile(`^/(boot|dev|etc|proc|run|sys|tmp|usr|var/run|var/lib/(cni|kubelet))(/|$)`)
)

// IsPlainPath reports whether a path has only letters, digits, and . _ - /.
func IsPlainPath(p string) bool { return plainPath.MatchString(p) }

// LocalFile is embedded in a document that is given either in place or as the path of a local file.
type LocalFile struct{ path string }

// LocalFileAt stands for the document in a local file.
func LocalFileAt(path string) LocalFile { return LocalFile{path} }

// LocalPath is the file that holds the document. It is empty once the rest is filled in.
func (f LocalFile) LocalPath() string { return f.path }

// ReadPath takes a single value for the path, and reports whether it did. The file itself cannot name another.
func (f *LocalFile) ReadPath(e *yamltree.Element) bool {
	if !e.Is(yaml.ScalarNode) || e.Parent == nil {
		return false
	}
	f.path = e.ReadText()
	if strings.TrimSpace(f.path) == "" || strings.Contains(f.path, "\n") {
		e.Fail("must be a mapping or the path of a file; to give it in place, write it without a |")
	}
	return true
}
