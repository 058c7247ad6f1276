package convert

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// usualNodePorts is Kubernetes' default for a flag that the tools have a field for.
const usualNodePorts = "30000-32767"

// flag sets a flag. With several values it is repeated.
func (p part) flag(name string, values []string, from ...*value) {
	name = strings.TrimLeft(name, "-")
	if slices.ContainsFunc(values, func(text string) bool { return looksSecret(name, text) }) {
		refuseAll(from, reasonSecret)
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
func holding(name string, values []*value) (leaves []*value) {
	for _, v := range values {
		v.walk(func(v *value) {
			if v.key == name || strings.Contains(v.text(), name) {
				leaves = append(leaves, v)
			}
		})
	}
	return leaves
}

// flagFrom sets a flag to a scalar, or to a list joined by commas, if it is given.
func (p part) flagFrom(name string, v *value) {
	var texts []string
	for _, item := range v.list() {
		texts = append(texts, item.text())
	}
	switch {
	case len(texts) > 0 && allText(v.items()...):
		p.flag(name, []string{strings.Join(texts, ",")}, v)
	case !v.is(yaml.SequenceNode) && v.wantText():
		p.flag(name, []string{v.flagText()}, v)
	}
}

// flagUnless is like flagFrom, but sets no flag if the field has Kubernetes' default.
func (p part) flagUnless(usual, name string, v *value) {
	if v.text() == usual {
		consume(v)
		return
	}
	p.flagFrom(name, v)
}

// flagText turns YAML's yes and no into what a flag takes.
func (v *value) flagText() string {
	if truth, ok := v.boolean(); ok && !v.quoted {
		return strconv.FormatBool(truth)
	}
	return v.text()
}

// flagMap carries a mapping of flags to values.
func (p part) flagMap(flags *value) {
	flags.eachText(func(v *value) { p.flag(v.key, []string{v.flagText()}, v) })
}

// flagUse is one use of a flag, in a list that may repeat it.
type flagUse struct {
	name, text string
	from       []*value
}

// nested reads a flag whose value is another program's command line.
func (use flagUse) nested() []flagUse {
	from := use.from[len(use.from)-1]
	return readFlags([]*value{from}, func(string) []string { return shellWords(use.text) })
}

func (p part) flagUses(uses []flagUse) {
	var names []string
	values, from := map[string][]string{}, map[string][]*value{}
	for _, use := range uses {
		names = appendNew(names, use.name)
		values[use.name] = append(values[use.name], use.text)
		from[use.name] = append(from[use.name], use.from...)
	}
	for _, name := range names {
		p.flag(name, values[name], from[name]...)
	}
}

// commandLine reads a list of arguments, each item of which has the words that split finds.
func commandLine(list *value, split func(string) []string) []flagUse {
	return readFlags(list.list(), split)
}

func readFlags(items []*value, split func(string) []string) []flagUse {
	var uses []flagUse
	open := false // the last flag may take the next word for its value
	for _, item := range items {
		if !item.wantText() {
			open = false
			continue
		}
		for _, word := range split(item.text()) {
			// A negative number or a password may start with a dash too.
			isPassword := open && !strings.HasPrefix(word, "--") && isSecretName(uses[len(uses)-1].name)
			isValue := isPassword || open && isNumber(word)
			switch name, text, hasText := strings.Cut(word, "="); {
			case strings.HasPrefix(word, "-") && !isValue:
				if open = !hasText; open {
					text = "true"
				}
				uses = append(uses, flagUse{strings.TrimLeft(name, "-"), text, []*value{item}})
			case open:
				last := &uses[len(uses)-1]
				last.text, last.from, open = word, append(last.from, item), false
			default:
				item.refuse("it is not a flag")
			}
		}
	}
	return uses
}

func isNumber(text string) bool {
	return text != "" && strings.ContainsAny(text[:1], "-0123456789") && json.Valid([]byte(text))
}

// shellWords splits a line as a shell does, or keeps it whole if a quote is left open.
func shellWords(line string) []string {
	words, err := shellquote.Split(line)
	if err != nil {
		return []string{line}
	}
	return words
}
