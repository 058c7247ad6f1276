package component

import (
	"cmp"
	"maps"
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
