package systemd

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// UnitFolders are all that systemd reads, the strongest first. See systemd.unit(5).
var UnitFolders = []string{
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

// SortDropIns separates the drop-ins that change a process's command, or what it reads, from the others.
func SortDropIns(paths []string) (overriding, others []string) {
	for _, path := range paths {
		if changesInput(hostfs.ReadLine(path)) {
			overriding = append(overriding, path)
		} else {
			others = append(others, path)
		}
	}
	return overriding, others
}

func changesInput(dropIn string) bool {
	setsOwnVariable := func(match []string) bool { return ownVariables.MatchString(hostfs.ReadLine(match[1])) }
	return setsCommand.MatchString(dropIn) || redirects.MatchString(dropIn) || ownVariables.MatchString(dropIn) ||
		slices.ContainsFunc(environmentFiles.FindAllStringSubmatch(dropIn, -1), setsOwnVariable)
}

// CommandDropIns finds, in the folders of units, the drop-ins in force that give a process another command.
func CommandDropIns(processes []string, folders ...string) []string {
	keepsCommand := func(path string) bool { return !setsCommand.MatchString(hostfs.ReadLine(path)) }
	return slices.DeleteFunc(DropInsInForce(processes, folders...), keepsCommand)
}

// DropInsInForce finds, in the folders of units, the drop-ins that systemd reads for the processes.
func DropInsInForce(processes []string, folders ...string) []string {
	var found []string
	for _, name := range processes {
		// A drop-in hides the weaker ones of the same name.
		taken := map[string]bool{}
		for _, folder := range dropInFolders(name, folders) {
			for _, path := range hostfs.Glob(filepath.Join(folder, "[^.]*.conf")) {
				if !taken[filepath.Base(path)] {
					found = append(found, path)
				}
				taken[filepath.Base(path)] = true
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// StrongerUnits finds the unit files that systemd reads in place of those in the folder own.
func StrongerUnits(processes []string, own string, folders []string) []string {
	var found []string
	for _, folder := range folders[:slices.Index(folders, own)] {
		for _, name := range processes {
			if path := filepath.Join(folder, name+".service"); hostfs.Exists(path) {
				found = append(found, path)
			}
		}
	}
	return found
}

// dropInFolders lists the folders that may hold a service's drop-ins, the strongest first: the service's own,
// those of each prefix of its name that ends in a dash, and last those of all services.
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
