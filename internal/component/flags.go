package component

import (
	"maps"
	"slices"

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

func commandLine(program string, args clusterfile.Args) []string {
	line := []string{program}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		for _, value := range args[name] {
			line = append(line, "--"+name+"="+value)
		}
	}
	return line
}
