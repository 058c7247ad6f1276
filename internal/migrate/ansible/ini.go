package ansible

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

// IsINI tells an inventory in INI from a YAML file.
func IsINI(text []byte) bool { return iniSign.Match(text) }

// ReadINI returns the tree of the same inventory in YAML, except that groups and
// hosts may be repeated. Its error is an *Error.
func ReadINI(text string) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	var section *yaml.Node
	var part string
	open := func(group, name string, line int) {
		section, part = add(add(root, group, line), name, line), name
		section.Kind, section.Tag = yaml.MappingNode, ""
	}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		header := iniSection.FindStringSubmatch(line)
		var problem string
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case header != nil && header[2] == "":
			open(header[1], "hosts", i+1)
		case header != nil && (header[2] == "hosts" || header[2] == "vars" || header[2] == "children"):
			open(header[1], header[2], i+1)
		case line[0] == '[' && strings.HasSuffix(line, "]"):
			problem = "a section is [GROUP], [GROUP:vars] or [GROUP:children]"
		default:
			if section == nil {
				open("ungrouped", "hosts", i+1)
			}
			problem = addINILine(section, part, line, i+1)
		}
		if problem != "" {
			return nil, &Error{&yaml.Node{Line: i + 1}, problem}
		}
	}
	return root, nil
}

// addINILine adds a line to its section, or says what is wrong with it.
func addINILine(section *yaml.Node, part, line string, number int) (problem string) {
	if part == "vars" {
		key, text, ok := strings.Cut(line, "=")
		if !ok {
			return "a line of a :vars section is NAME=VALUE"
		}
		fillLiteral(add(section, strings.TrimSpace(key), number), strings.TrimSpace(text))
		return ""
	}
	words, err := shellquote.Split(withoutComment(line))
	switch {
	case err != nil || len(words) == 0:
		return "a quote is not closed"
	case part == "children" && len(words) > 1:
		return "a line of a :children section is the name of one group"
	case strings.Contains(words[0], "="):
		return "the line starts with a variable and not with a name; a group's variables go under [GROUP:vars]"
	}
	entry := add(section, words[0], number)
	for _, word := range words[1:] {
		key, text, ok := strings.Cut(word, "=")
		if !ok {
			return "a host's name is followed only by NAME=VALUE; put a value with spaces in quotes"
		}
		fillLiteral(add(entry, key, number), text)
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
func fillLiteral(n *yaml.Node, text string) {
	if pythonLiteral.MatchString(text) {
		if nodes, err := yamltree.ReadDocuments([]byte(text)); err == nil && len(nodes) == 1 && placeLiteral(nodes[0], n.Line) {
			*n = *nodes[0]
			return
		}
	}
	n.Tag, n.Value = "", text
}

// placeLiteral moves a literal to its line of the inventory. It returns false if a key is not text, as in a template.
func placeLiteral(n *yaml.Node, line int) bool {
	n.Line = line
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		if isKey && child.Kind != yaml.ScalarNode || !placeLiteral(child, line) {
			return false
		}
	}
	return true
}
