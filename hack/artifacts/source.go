package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// kubernetesModules and a version name the folder that builds that release.
const kubernetesModules = "hack/tools/kubernetes-"

// kubernetesFromSource builds what a bundle needs of Kubernetes.
func kubernetesFromSource(v release.Version) goTool {
	packages := map[string]string{}
	for _, name := range kubernetesBinaries {
		if name != kubeadm {
			packages[name] = "k8s.io/kubernetes/cmd/" + name
		}
	}
	dir := kubernetesModules + strings.TrimPrefix(v.String(), "v")
	return goTool{
		name: filepath.Base(dir), dir: dir, packages: packages, together: true,
		tags: "selinux,notest,grpcnotrace", // upstream's
		// The linker would drop the debug information, so the compiler is spared making it.
		gcflags: "all=-dwarf=false",
		ldflags: versionFlags(v),
	}
}

// sourceVersions lists the releases that have a module.
func sourceVersions() ([]release.Version, error) {
	dirs, err := filepath.Glob(kubernetesModules + "*")
	if err != nil {
		return nil, err
	}
	versions := make([]release.Version, len(dirs))
	for i, dir := range dirs {
		if versions[i], err = release.ParseVersion(strings.TrimPrefix(dir, kubernetesModules)); err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
	}
	return versions, nil
}

// versionFlags set what upstream's build takes from git.
func versionFlags(v release.Version) string {
	var flags []string
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags = append(flags, fmt.Sprintf("-X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d -X %[1]s.gitCommit=",
			pkg, v, v.Major, v.Minor))
	}
	return strings.Join(flags, " ")
}
