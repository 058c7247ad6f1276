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
	tags     string
	ldflags  string
	cgo      bool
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
	build := []string{"go", "build", "-trimpath", "-buildvcs=false", "-tags=" + t.tags, "-ldflags=" + ldflags}
	files := slices.Sorted(maps.Keys(t.packages))
	return part{
		name:   t.name,
		inputs: slices.Concat([]string{runtime.Version(), source, fmt.Sprint(t.packages)}, env, build),
		files:  files,
		make: func(ctx context.Context, dir, _ string) error {
			for _, name := range files {
				args := slices.Concat(build, []string{"-o", filepath.Join(dir, name), t.packages[name]})
				if err := (command{dir: t.dir, env: env, args: args}).run(ctx); err != nil {
					return t.explain(err)
				}
			}
			return nil
		},
	}, nil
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
