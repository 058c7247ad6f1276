package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// linkedPackage is a package of someone else's that a program is built from.
type linkedPackage struct {
	// module has the version too. The standard library counts as one.
	module string
	// dir is the package's folder, at or below root, which is the module's.
	dir, root string
}

// linked asks the go command, which picks the packages as it does for a build.
func (r release) linked(program, system, arch string) ([]linkedPackage, error) {
	toolchain, err := r.runGo(system, arch, "env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	version, root, _ := strings.Cut(strings.TrimSpace(string(toolchain)), "\n")
	out, err := r.runGo(system, arch, "list", "-deps", "-json=Dir,Standard,Module", "./cmd/"+program)
	if err != nil {
		return nil, err
	}
	var packages []linkedPackage
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p struct {
			Dir      string
			Standard bool
			Module   struct {
				Path, Version, Dir string
				Main               bool
			}
		}
		switch err := decoder.Decode(&p); {
		case err != nil:
			return nil, fmt.Errorf("read the packages of %s: %w", program, err)
		case p.Standard:
			packages = append(packages, linkedPackage{"Go's standard library " + version, p.Dir, root})
		case !p.Module.Main:
			packages = append(packages, linkedPackage{p.Module.Path + " " + p.Module.Version, p.Dir, p.Module.Dir})
		}
	}
	return packages, nil
}

func (r release) runGo(system, arch string, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = r.source, &complaints
	cmd.Env = append(cmd.Environ(), "GOOS="+system, "GOARCH="+arch)
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &complaints)
	}
	return out, nil
}
