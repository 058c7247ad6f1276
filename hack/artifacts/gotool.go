package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/mod/modfile"
)

// A goTool is a set of static, stripped programs built from one folder.
type goTool struct {
	name string
	dir  string
	// packages gives the main package of each program.
	packages map[string]string
	// together builds them with one command, so that the cores stay busy while
	// one is linked. Each must have the name of its package's folder.
	together bool
	// tests builds the packages' tests in place of their programs.
	tests   bool
	tags    string
	gcflags string
	ldflags string
	cgo     bool
	// arch, unless empty, is the architecture to build for in place of this machine's.
	arch string
	// versionValue is a variable that the linker sets to the version of the
	// module versionOf, for a program that does not know its own.
	versionOf, versionValue string
}

func (t goTool) part() (part, error) {
	source, err := sourceDigest(t.dir)
	if err != nil {
		return part{}, err
	}
	ldflags := "-s -w " + t.ldflags
	if t.versionOf != "" {
		version, err := requiredVersion(filepath.Join(t.dir, "go.mod"), t.versionOf)
		if err != nil {
			return part{}, err
		}
		ldflags += fmt.Sprintf(" -X %s=%s", t.versionValue, version)
	}
	env := []string{"GOWORK=off", "CGO_ENABLED=0"}
	if t.cgo {
		env[1] = "CGO_ENABLED=1"
	}
	if t.arch != "" {
		env = append(env, "GOARCH="+t.arch)
	}
	build := []string{"go", "build"}
	if t.tests {
		build = []string{"go", "test", "-c", "-vet=off"}
	}
	build = append(build, "-trimpath", "-buildvcs=false", "-tags="+t.tags, "-ldflags="+ldflags)
	if t.gcflags != "" {
		build = append(build, "-gcflags="+t.gcflags)
	}
	files := slices.Sorted(maps.Keys(t.packages))
	return part{
		name:   t.partName(),
		inputs: slices.Concat([]string{runtime.Version(), source, fmt.Sprint(t.packages)}, env, build),
		files:  files,
		make: func(ctx context.Context, dir, _ string) error {
			for _, target := range t.targets(dir) {
				if err := (command{dir: t.dir, env: env, args: slices.Concat(build, target)}).run(ctx); err != nil {
					return t.explain(err)
				}
			}
			return nil
		},
	}, nil
}

func (t goTool) partName() string {
	if t.arch != "" {
		return t.name + "-" + t.arch
	}
	return t.name
}

// targets gives the last arguments of each `go build` that fills dir.
func (t goTool) targets(dir string) [][]string {
	if t.together {
		return [][]string{append([]string{"-o", dir}, slices.Sorted(maps.Values(t.packages))...)}
	}
	var targets [][]string
	for _, name := range slices.Sorted(maps.Keys(t.packages)) {
		targets = append(targets, []string{"-o", filepath.Join(dir, name), t.packages[name]})
	}
	return targets
}

func (t goTool) explain(err error) error {
	if t.cgo {
		return fmt.Errorf("%w\n%s needs the C compiler and libraries that `make setup` installs", err, t.name)
	}
	return err
}

func requiredVersion(goMod, module string) (string, error) {
	data, err := os.ReadFile(goMod)
	if err != nil {
		return "", err
	}
	file, err := modfile.ParseLax(goMod, data, nil)
	if err != nil {
		return "", err
	}
	for _, r := range file.Require {
		if r.Mod.Path == module {
			return r.Mod.Version, nil
		}
	}
	return "", fmt.Errorf("%s does not require %s", goMod, module)
}
