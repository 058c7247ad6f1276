//go:build linux

package node

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// unitFolders are all that systemd reads, the strongest first. See systemd.unit(5).
var unitFolders = []string{
	"/etc/systemd/system.control", "/run/systemd/system.control", "/run/systemd/transient", "/run/systemd/generator.early",
	"/etc/systemd/system", "/etc/systemd/system.attached", "/run/systemd/system", "/run/systemd/system.attached",
	"/run/systemd/generator", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system",
	"/run/systemd/generator.late",
}

var setsCommand = regexp.MustCompile(`(?m)^\s*ExecStart\s*=`)

// redirects finds the settings that give a process other files, or take away those with its environment.
var redirects = regexp.MustCompile(`(?m)^[ \t]*(` + setsMounts + `|` + clearsEnvironment + `)`)

const (
	setsMounts = `(Root(Directory|Image)|Bind(ReadOnly)?Paths|TemporaryFileSystem|InaccessiblePaths|MountImages|` +
		`Extension(Images|Directories))[ \t]*=[ \t]*\S`
	clearsEnvironment = `Environment(File)?[ \t]*=[ \t\r]*$`
)

// ownVariables finds a line that is no comment and names a variable of Slipway's: the kubelet's last arguments, or the fingerprint.
var ownVariables = regexp.MustCompile(`(?m)^[^#;\n]*\b(LIVE_ARGS|` + state.FingerprintVariable + `)\b`)

var environmentFiles = regexp.MustCompile(`(?m)^[ \t]*EnvironmentFile[ \t]*=[ \t]*-?(/.*\S)`)

// observeOverrides names the files of others that bear on Slipway's units and pods.
func (l *Inventory) observeOverrides(facts *state.Host) {
	isOurs := func(path string) bool { return l.Entries[path].Kind != "" }
	units := l.units()
	dropIns := slices.DeleteFunc(dropInsInForce(units, unitFolders...), func(path string) bool {
		// Those that give an inherited kubelet its command are masked when it is replaced.
		isInherited := l.Processes[release.Kubelet].Inherited && slices.Contains(l.KubeletDropIns, filepath.Base(path))
		return isOurs(path) || isInherited
	})
	facts.Overrides, facts.DropIns = sortDropIns(dropIns)
	facts.Overrides = append(facts.Overrides, strongerUnits(units, layout.Units, unitFolders)...)
	facts.StrayManifests = strayManifests(layout.Manifests, isOurs)
}

// units names the services that Slipway has installed, without their suffix.
func (l *Inventory) units() []string {
	var units []string
	for name, p := range l.Processes {
		if !p.Pod && !p.Probe.Only {
			units = append(units, name)
		}
	}
	// Some of Slipway's own run only at a boot, and are no processes.
	for path := range l.Entries {
		name, isService := strings.CutSuffix(filepath.Base(path), ".service")
		isOwnUnit := filepath.Dir(path) == layout.Units && strings.HasPrefix(name, "slipway-")
		if isService && isOwnUnit {
			units = append(units, name)
		}
	}
	if !l.underKubeadm() {
		units = append(units, release.Kubelet) // A package may have left a drop-in behind on a blank host.
	}
	return slices.Compact(slices.Sorted(slices.Values(units)))
}

// sortDropIns tells those that change a process's command or what it reads from the others.
func sortDropIns(paths []string) (overriding, others []string) {
	for _, path := range paths {
		if changesInput(readLine(path)) {
			overriding = append(overriding, path)
		} else {
			others = append(others, path)
		}
	}
	return overriding, others
}

func changesInput(dropIn string) bool {
	setsOwnVariable := func(match []string) bool { return ownVariables.MatchString(readLine(match[1])) }
	return setsCommand.MatchString(dropIn) || redirects.MatchString(dropIn) || ownVariables.MatchString(dropIn) ||
		slices.ContainsFunc(environmentFiles.FindAllStringSubmatch(dropIn, -1), setsOwnVariable)
}

// commandDropIns finds, in the folders of units, the drop-ins in force that give a process another command.
func commandDropIns(processes []string, folders ...string) []string {
	keepsCommand := func(path string) bool { return !setsCommand.MatchString(readLine(path)) }
	return slices.DeleteFunc(dropInsInForce(processes, folders...), keepsCommand)
}

// dropInsInForce finds, in the folders of units, the drop-ins that systemd reads for the processes.
func dropInsInForce(processes []string, folders ...string) []string {
	var found []string
	for _, name := range processes {
		// A drop-in hides the weaker ones of the same name.
		taken := map[string]bool{}
		for _, folder := range dropInFolders(name, folders) {
			dropIns, _ := filepath.Glob(filepath.Join(folder, "[^.]*.conf")) // The pattern is well-formed.
			for _, path := range dropIns {
				if !taken[filepath.Base(path)] {
					found = append(found, path)
				}
				taken[filepath.Base(path)] = true
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// strongerUnits finds the unit files that systemd reads in place of those in the folder own.
func strongerUnits(processes []string, own string, folders []string) []string {
	var found []string
	for _, folder := range folders[:slices.Index(folders, own)] {
		for _, name := range processes {
			if path := filepath.Join(folder, name+".service"); exists(path) {
				found = append(found, path)
			}
		}
	}
	return found
}

// dropInFolders has those of the service, of each prefix of its name that ends in a dash, and last those of all services.
func dropInFolders(service string, folders []string) []string {
	var own, general []string
	for _, folder := range folders {
		own = append(own, filepath.Join(folder, service+".service.d"))
		for end := strings.LastIndex(service, "-"); end > 0; end = strings.LastIndex(service[:end], "-") {
			own = append(own, filepath.Join(folder, service[:end+1]+".service.d"))
		}
		general = append(general, filepath.Join(folder, "service.d"))
	}
	return append(own, general...)
}

// strayManifests finds the files that describe a pod of Slipway's and are not its manifest.
// The kubelet loads every file whose name does not start with a dot. Other pods are the user's business.
func strayManifests(folder string, isOurs func(path string) bool) []string {
	paths, _ := filepath.Glob(filepath.Join(folder, "[^.]*")) // The pattern is well-formed.
	paths = slices.DeleteFunc(paths, func(path string) bool {
		isUsual := slices.Contains(release.StaticPods(), strings.TrimSuffix(filepath.Base(path), ".yaml")) && filepath.Ext(path) == ".yaml"
		return isUsual || isOurs(path)
	})
	return slices.DeleteFunc(paths, func(path string) bool {
		var pod struct {
			Metadata struct {
				Name, Namespace string
				Annotations     map[string]string
			}
		}
		_ = yaml.Unmarshal([]byte(readLine(path)), &pod) // The kubelet runs nothing of a file that is no pod.
		meta := pod.Metadata
		isControlPlane := meta.Namespace == "kube-system" && slices.Contains(release.StaticPods(), meta.Name)
		return !isControlPlane && meta.Annotations[state.FingerprintAnnotation] == ""
	})
}
