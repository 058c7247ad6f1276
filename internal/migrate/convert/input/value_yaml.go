package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func readYAML(file string, text []byte) ([]*Value, error) {
	nodes, err := yamltree.ReadDocuments(text)
	if at := placeholder.FindIndex(text); err != nil && at != nil {
		return nil, Errors{{File: file, Line: 1 + bytes.Count(text[:at[0]], []byte("\n")), Reason: reasonTemplate}}
	} else if err != nil {
		return nil, unreadable(file, err)
	}
	var documents []*Value
	for i, n := range nodes {
		document := &Value{source: &source{file: file}, line: n.Line}
		if err := document.fill(n); err != nil {
			return nil, err
		}
		if len(nodes) > 1 {
			document.name = cmp.Or(kindName.FindString(document.Get("kind").Text()), fmt.Sprintf("document%d", i+1))
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// placeholder finds a template's action where YAML has no room for one, and so not in quotes or a comment.
var placeholder = regexp.MustCompile(`(?m)^[^#"'\n]*(\{\{|\{%)|^[ \t]*%\{`)

const reasonTemplate = "this is a template; render it first"

// Embedded returns the document that a text holds, or else the value itself.
func (v *Value) Embedded() *Value {
	if v.Text() == "" {
		return v
	}
	if documents, err := readYAML(v.file, []byte(v.Text())); err == nil && len(documents) == 1 {
		return documents[0]
	}
	return v
}

var kindName = regexp.MustCompile(`^[A-Z][A-Za-z]+$`)

func unalias(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func (v *Value) fill(n *yaml.Node) error {
	n = unalias(n)
	v.kind, v.tag, v.scalar, v.quoted = n.Kind, n.Tag, n.Value, n.Style&^yaml.FlowStyle != 0
	if n.Kind == yaml.MappingNode {
		return v.fillKeys(n, map[string]bool{})
	}
	for _, item := range n.Content {
		if err := v.add("", item.Line).fill(item); err != nil {
			return err
		}
	}
	return nil
}

// fillKeys adds the keys of a mapping that are not taken yet: first its own,
// then those that it merges in. Of a key that it repeats, the last counts.
func (v *Value) fillKeys(mapping *yaml.Node, taken map[string]bool) error {
	var merges []*yaml.Node
	own := map[string]*Value{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, content := unalias(pair[0]), unalias(pair[1])
		switch {
		case key.Kind != yaml.ScalarNode:
			return Errors{{File: v.file, Line: key.Line, Reason: "a key must be text; if this is a template, render it first"}}
		case key.Tag == tagMerge && content.Kind == yaml.MappingNode:
			merges = append(merges, content)
		case key.Tag == tagMerge && len(content.Content) > 0 && !slices.ContainsFunc(content.Content, notMapping):
			merges = append(merges, content.Content...)
		case !taken[key.Value] || own[key.Value] != nil:
			own[key.Value].supersede(key.Line)
			own[key.Value], taken[key.Value] = v.add(key.Value, key.Line), true
			if err := own[key.Value].fill(content); err != nil {
				return err
			}
		}
	}
	for _, merge := range merges {
		if err := v.fillKeys(unalias(merge), taken); err != nil {
			return err
		}
	}
	return nil
}

func notMapping(n *yaml.Node) bool { return unalias(n).Kind != yaml.MappingNode }

// tagSuperseded hides a key that is given again.
const tagSuperseded = "superseded"

func (v *Value) supersede(line int) {
	if v != nil {
		v.tag, v.hint = tagSuperseded, fmt.Sprintf("the key is given again on line %d", line)
	}
}

// ReadDocuments reads a file of YAML, or an Ansible inventory in INI.
func ReadDocuments(file string, data []byte) ([]*Value, error) {
	text, err := yamltree.ReadText(data)
	if err != nil {
		return nil, unreadable(file, err)
	}
	if ansible.IsVault(text) {
		return nil, Errors{{File: file, Reason: `it is encrypted; import a copy from "ansible-vault decrypt --output"`}}
	}
	if ansible.IsINI(text) {
		inventory, err := readINI(file, string(text))
		return []*Value{inventory}, err
	}
	return readYAML(file, text)
}

// anchorName is how the YAML library quotes a password that starts with *.
var anchorName = regexp.MustCompile(`anchor '.*'`)

// unreadable turns an error from reading a file as text or YAML into one for the user.
func unreadable(file string, err error) error {
	at := Field{File: file, Reason: err.Error()}
	if problems, ok := errors.AsType[yamltree.Problems](err); ok {
		at.Line, at.Reason = problems[0].Line, problems[0].Message
	}
	at.Reason = anchorName.ReplaceAllString(at.Reason, "anchor")
	return Errors{at}
}
