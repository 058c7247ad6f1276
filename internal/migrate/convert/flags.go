package convert

import (
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// usualNodePorts is Kubernetes' default for a flag that the tools have a field for.
const usualNodePorts = "30000-32767"

// flag sets a flag. With several values it is repeated.
func (p part) flag(name string, values []string, from ...*input.Value) {
	name = strings.TrimLeft(name, "-")
	if slices.ContainsFunc(values, func(text string) bool { return input.LooksSecret(name, text) }) {
		input.RefuseAll(from, input.ReasonSecret)
		return
	}
	switch last := values[len(values)-1]; {
	case p.hasRemoved(name):
		p.leaveOutRemoved("--"+name, from)
		return
	case name == "cloud-provider" && !p.cloudProvider(last, from):
		return
	case p.component == kubelet && name == "root-dir":
		p.dataFolder(p.to, kubeletFolder, last, from...)
		return
	}
	values, removed := withoutItems(values, func(item string) bool { return isRemovedItem(name, item) })
	for _, item := range removed {
		p.leaveOutRemoved(item, holding(item, from))
	}
	edit := func(s *clusterfile.Settings) { put(p.args(s), name, values) }
	if len(values) == 0 || !p.setSlot(p.to, p.slot("flag", name), strings.Join(values, "\n"), edit, from...) {
		return
	}
	names := []string{"--" + name}
	if name == "feature-gates" {
		_, names = withoutItems(values, func(string) bool { return true })
	}
	for _, name := range names {
		put(&p.versioned, name, true)
	}
}

// holding returns the leaves of the values that mention a name.
func holding(name string, values []*input.Value) (leaves []*input.Value) {
	for _, v := range values {
		v.Walk(func(v *input.Value) {
			if v.Key == name || strings.Contains(v.Text(), name) {
				leaves = append(leaves, v)
			}
		})
	}
	return leaves
}

// flagFrom sets a flag to a scalar, or to a list joined by commas, if it is given.
func (p part) flagFrom(name string, v *input.Value) {
	texts := lists.Map(v.List(), (*input.Value).Text)
	switch {
	case len(texts) > 0 && allText(v.Items()...):
		p.flag(name, []string{strings.Join(texts, ",")}, v)
	case !v.Is(yaml.SequenceNode) && v.WantText():
		p.flag(name, []string{v.FlagText()}, v)
	}
}

// flagUnless is like flagFrom, but sets no flag if the field has Kubernetes' default.
func (p part) flagUnless(usual, name string, v *input.Value) {
	if v.Text() == usual {
		input.Consume(v)
		return
	}
	p.flagFrom(name, v)
}

// flagMap carries a mapping of flags to values.
func (p part) flagMap(flags *input.Value) {
	flags.EachText(func(v *input.Value) { p.flag(v.Key, []string{v.FlagText()}, v) })
}

// flagUse is one use of a flag, in a list that may repeat it.
type flagUse struct {
	name, text string
	from       []*input.Value
}

// nested reads a flag whose value is another program's command line.
func (use flagUse) nested() []flagUse {
	from := use.from[len(use.from)-1]
	return readFlags([]*input.Value{from}, func(string) []string { return shellWords(use.text) })
}

func (p part) flagUses(uses []flagUse) {
	var names []string
	values, from := map[string][]string{}, map[string][]*input.Value{}
	for _, use := range uses {
		names = lists.AppendNew(names, use.name)
		values[use.name] = append(values[use.name], use.text)
		from[use.name] = append(from[use.name], use.from...)
	}
	for _, name := range names {
		p.flag(name, values[name], from[name]...)
	}
}

// readFlags reads a list of arguments, each item of which has the words that split finds.
func readFlags(items []*input.Value, split func(string) []string) []flagUse {
	var uses []flagUse
	open := false // the last flag may take the next word for its value
	for _, item := range items {
		if !item.WantText() {
			open = false
			continue
		}
		for _, word := range split(item.Text()) {
			// A negative number or a password may start with a dash too.
			isPassword := open && !strings.HasPrefix(word, "--") && input.IsSecretName(uses[len(uses)-1].name)
			isValue := isPassword || open && input.IsNumber(word)
			switch name, text, hasText := strings.Cut(word, "="); {
			case strings.HasPrefix(word, "-") && !isValue:
				if open = !hasText; open {
					text = "true"
				}
				uses = append(uses, flagUse{strings.TrimLeft(name, "-"), text, []*input.Value{item}})
			case open:
				last := &uses[len(uses)-1]
				last.text, last.from, open = word, append(last.from, item), false
			default:
				item.Refuse("it is not a flag")
			}
		}
	}
	return uses
}

// shellWords splits a line as a shell does, or keeps it whole if a quote is left open.
func shellWords(line string) []string {
	words, err := shellquote.Split(line)
	if err != nil {
		return []string{line}
	}
	return words
}
