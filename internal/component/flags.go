package component

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// flags maps a flag's name to its value.
type flags map[string]string

// with lays the user's args over the defaults. They add to the safety lists, and replace any other flag.
func (f flags) with(user clusterfile.Args) clusterfile.Args {
	args := make(clusterfile.Args, len(f)+len(user))
	for name, value := range f {
		args[name] = []string{value}
	}
	maps.Copy(args, user)
	for name, list := range safetyLists {
		if len(user[name]) > 0 {
			args[name] = list.complete(name, f[name], user)
		}
	}
	return args
}

// over returns args with the given flags in place of theirs.
func (f flags) over(args clusterfile.Args) clusterfile.Args {
	all := maps.Clone(args)
	maps.Copy(all, f.with(nil))
	return all
}

func commandLine(program string, args clusterfile.Args) []string {
	line := []string{program}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		for _, value := range args[name] {
			line = append(line, "--"+name+"="+value)
		}
	}
	return line
}

// safetyLists has the flags that hold a list of defaults which keep a cluster safe. The user's value adds to those.
//
// Lists that say whom the API server believes, such as its token issuers and the requestheader flags, are not
// among them: there, an entry that the user did not write would be a way in.
var safetyLists = map[string]safetyList{
	"enable-admission-plugins": {offIn: "disable-admission-plugins"},
	"authorization-mode":       {},
	"feature-gates":            {},
	"controllers": {
		optional: "*",
		aliases:  map[string]string{"bootstrap-signer-controller": "bootstrapsigner", "token-cleaner-controller": "tokencleaner"},
	},
}

type safetyList struct {
	// offIn is another flag, whose entries turn off those of this one.
	offIn string
	// optional is a default that the user's value may leave out, by listing what it wants instead.
	optional string
	// aliases maps other names of an entry to the one in the defaults.
	aliases map[string]string
}

// complete returns the user's values of a flag, followed by the defaults that the user neither lists nor turns off.
// There must be a value. The defaults come last, so that the user's order of authorizers holds.
func (l safetyList) complete(flag, defaults string, user clusterfile.Args) []string {
	named := lists.Map(entriesOf(slices.Concat(user[flag], user[l.offIn])...), l.nameOf)
	turnsOn := func(entry string) bool { return !strings.HasPrefix(strings.TrimSpace(entry), "-") }
	listsWanted := slices.ContainsFunc(entriesOf(user[flag]...), turnsOn)
	missing := slices.DeleteFunc(entriesOf(defaults), func(entry string) bool {
		return entry == l.optional && listsWanted || slices.Contains(named, l.nameOf(entry))
	})
	values := slices.Clone(user[flag])
	if end := len(values) - 1; len(missing) > 0 {
		values[end] = strings.Join(append(entriesOf(values[end]), missing...), ",")
	}
	return values
}

// nameOf takes NAME, -NAME or NAME=VALUE.
func (l safetyList) nameOf(entry string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(entry), "-"), "=")
	return cmp.Or(l.aliases[name], name)
}

func entriesOf(values ...string) []string {
	return strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' })
}

// FlagFile is a path that one of the user's flags gives to a process.
type FlagFile struct {
	Flag, Path string
	// OnHost is where the host has it. It is empty if no mount lets the process use it.
	OnHost string
	// Written says that the process makes it, so it need not exist.
	Written bool
}

const auditLogFlag = "audit-log-path"

var (
	// readFlag and writtenFlag match the flags of etcd, the control plane and kube-proxy that take paths.
	readFlag    = regexp.MustCompile(`(file|config|-certificate|-authority|-cert|-cacert|-key|-manifest|-filepath-\w+|-plugin-dir)$`)
	writtenFlag = regexp.MustCompile(`^(` + auditLogFlag + `|debug-socket-path|log-outputs|wal-dir|write-config-to)$`)
	// kubeletReadFlag matches the kubelet's flags whose file or folder must exist.
	kubeletReadFlag = regexp.MustCompile(
		`^(image-credential-provider-(config|bin-dir)|config-dir|resolv-conf|cloud-config|experimental-mounter-path)$`)
	// programFolder matches the folders that a mount would hide from the image's own programs.
	programFolder = regexp.MustCompile(`^/((usr/(local/)?)?(s?bin|lib|lib64)|usr|usr/local|(proc|sys)(/.*)?)$`)
)

// pathsIn takes the paths out of a flag's value. A list of them may end in the names that a certificate serves.
func pathsIn(flag, value string) []string {
	words := []string{value}
	switch flag {
	case "tls-sni-cert-key":
		pair, _, _ := strings.Cut(value, ":")
		words = strings.Split(pair, ",")
	case "log-outputs":
		words = slices.DeleteFunc(strings.Split(value, ","), func(output string) bool { return !path.IsAbs(output) })
	}
	return slices.DeleteFunc(words, func(word string) bool {
		isStream := word == "-" || strings.HasPrefix(word, "/dev/")
		isSetting := !path.IsAbs(word) && (flag == "runtime-config" || strings.HasSuffix(flag, "profile"))
		return word == "" || isStream || isSetting
	})
}

func isBelow(name, folder string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}

// mountOf returns the innermost mount that has a path of the pod.
func mountOf(name string, mounts []mount) (found mount, ok bool) {
	for _, m := range mounts {
		if isBelow(name, m.MountPath) && len(m.MountPath) > len(found.MountPath) {
			found, ok = m, true
		}
	}
	return found, ok
}

// flagFiles leaves out what an image of the user's may have in itself.
func flagFiles(args clusterfile.Args, read *regexp.Regexp, mounts []mount, ownImage bool) []FlagFile {
	var files []FlagFile
	for _, flag := range slices.Sorted(maps.Keys(args)) {
		written := writtenFlag.MatchString(flag)
		if !written && !read.MatchString(flag) {
			continue
		}
		for _, value := range args[flag] {
			for _, name := range pathsIn(flag, value) {
				f, inPod := FlagFile{Flag: flag, Path: name, Written: written}, path.Join("/", name)
				switch m, mounted := mountOf(inPod, mounts); {
				case !mounted && !written && ownImage:
					continue
				case mounted && (!written || !m.ReadOnly):
					f.OnHost = path.Join(m.HostPath, strings.TrimPrefix(inPod, m.MountPath))
				}
				files = append(files, f)
			}
		}
	}
	return files
}

// kubeletFlagFiles is given what the kubelet sees of its host. It leaves out what the kubelet
// waits for, since a service may make that later.
func kubeletFlagFiles(user clusterfile.Kubelet, sees []clusterfile.Mount) []FlagFile {
	mounts := lists.Map(sees, func(m clusterfile.Mount) mount { return mount{Mount: m} })
	return slices.DeleteFunc(flagFiles(user.Args, kubeletReadFlag, mounts, user.Image != ""), func(f FlagFile) bool {
		return slices.ContainsFunc(user.WaitFor, func(awaited string) bool { return isBelow(awaited, f.OnHost) })
	})
}

// UnseenByKubeProxy lists the files that kube-proxy's flags name. Its pods have no mount for any of the user's.
func UnseenByKubeProxy(c *clusterfile.Cluster) []FlagFile {
	user := c.Components.KubeProxy
	return flagFiles(user.Args, readFlag, nil, user.Image != "")
}

// withAuditFolder adds the folder of an audit log that the user has moved, unless it is mounted
// already. A folder that holds more of the system than logs is not mounted, which the plan refuses.
func withAuditFolder(mounts []mount, user clusterfile.StaticPod) []mount {
	logs := pathsIn(auditLogFlag, user.Args.Last(auditLogFlag))
	if len(logs) == 0 || !path.IsAbs(logs[0]) {
		return mounts
	}
	log := path.Clean(logs[0])
	folder := path.Dir(log)
	_, mounted := mountOf(log, slices.Concat(mounts, userMounts(user)))
	holdsSettings := slices.ContainsFunc(mounts, func(m mount) bool { return m.ReadOnly && isBelow(m.MountPath, folder) })
	if mounted || holdsSettings || programFolder.MatchString(folder) {
		return mounts
	}
	return append(mounts, dirMount("moved-audit-logs", folder, false))
}
