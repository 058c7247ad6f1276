package convert

import (
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// An inventory is not the INI that libraries read: a host's line is a shell's
// words, and its name may have brackets and colons.

var (
	iniSection = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:[#;].*)?$`)
	// iniSign is a section that no YAML file of these tools has as a list.
	iniSign = regexp.MustCompile(`(?m)^(\[[\w:.-]+\]|[ \t]+\[kube[-_](control_plane|master)(:\w+)?\])`)
)

// readINI returns the tree of the same inventory in YAML, except that groups and
// hosts may be repeated. Its errors quote nothing, since lines hold passwords.
func readINI(file, text string) (*value, error) {
	root := &value{source: &source{file: file, ansible: true}, kind: yaml.MappingNode}
	open := func(group, part string, line int) *value {
		return root.add(group, line).asMapping().add(part, line).asMapping()
	}
	var section *value
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		header := iniSection.FindStringSubmatch(line)
		var problem string
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case header != nil && header[2] == "":
			section = open(header[1], "hosts", i+1)
		case header != nil && (header[2] == "hosts" || header[2] == "vars" || header[2] == "children"):
			section = open(header[1], header[2], i+1)
		case line[0] == '[' && strings.HasSuffix(line, "]"):
			problem = "a section is [GROUP], [GROUP:vars] or [GROUP:children]"
		default:
			if section == nil {
				section = open("ungrouped", "hosts", i+1)
			}
			problem = section.addINILine(line, i+1)
		}
		if problem != "" {
			return nil, Errors{{File: file, Line: i + 1, Reason: problem}}
		}
	}
	return root, nil
}

func (v *value) asMapping() *value {
	v.kind, v.tag = yaml.MappingNode, ""
	return v
}

// addINILine adds a line to its section, or says what is wrong with it.
func (v *value) addINILine(line string, number int) (problem string) {
	if v.key == "vars" {
		key, text, ok := strings.Cut(line, "=")
		if !ok {
			return "a line of a :vars section is NAME=VALUE"
		}
		v.add(strings.TrimSpace(key), number).fillLiteral(strings.TrimSpace(text))
		return ""
	}
	words, err := shellquote.Split(withoutComment(line))
	switch {
	case err != nil || len(words) == 0:
		return "a quote is not closed"
	case v.key == "children" && len(words) > 1:
		return "a line of a :children section is the name of one group"
	case strings.Contains(words[0], "="):
		return "the line starts with a variable and not with a name; a group's variables go under [GROUP:vars]"
	}
	entry := v.add(words[0], number)
	for _, word := range words[1:] {
		key, text, ok := strings.Cut(word, "=")
		if !ok {
			return "a host's name is followed only by NAME=VALUE; put a value with spaces in quotes"
		}
		entry.asMapping().add(key, number).fillLiteral(text)
	}
	return ""
}

// beforeComment matches up to a # outside quotes, which starts a comment even inside a word.
var beforeComment = regexp.MustCompile(`^(?:[^#'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*#`)

func withoutComment(line string) string {
	if code := beforeComment.FindString(line); code != "" {
		return strings.TrimSuffix(code, "#")
	}
	return line
}

var pythonLiteral = regexp.MustCompile(`^([\['"]|\{\s*['"}]|\d+\s*#)`)

// fillLiteral reads a value as Ansible does: as Python's list, dictionary, string
// or number if it is one, and else as text. YAML reads those literals too.
func (v *value) fillLiteral(text string) {
	if pythonLiteral.MatchString(text) {
		if nodes, err := yamltree.ReadDocuments([]byte(text)); err == nil && len(nodes) == 1 && v.fill(nodes[0]) == nil {
			v.walk(func(below *value) { below.line = v.line })
			return
		}
	}
	v.kind, v.tag, v.scalar, v.children = yaml.ScalarNode, "", text, nil
}
