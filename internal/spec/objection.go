package spec

import (
	"errors"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/memo"
)

var (
	// objections remembers the parser's answers, since most hosts ask the same.
	objections memo.Table[Problems]
	// removeIt is advice for a file that has the setting.
	removeIt = regexp.MustCompile(`(;|, so) remove it$`)
)

// Objection tries settings before they are put in a file. It returns the first
// problem that the parser would find with the cluster at a path that counts, or "".
func (c *Cluster) Objection(counts func(path string) bool) string {
	text, err := c.Format()
	if err != nil {
		return "it cannot be written as YAML"
	}
	problems := objections.Get(text, func() Problems {
		_, err := parse(text, someSettings)
		problems, _ := errors.AsType[Problems](err)
		return problems
	})
	if i := slices.IndexFunc(problems, func(p Problem) bool { return counts(p.Path) }); i >= 0 {
		return removeIt.ReplaceAllString(problems[i].Message, "")
	}
	return ""
}

// NameObjection returns the problem that the parser would find with a node's name, or "".
func NameObjection(name string) string { return objectionTo(textNode(name), checkName) }

// SettingsObjection is Objection for a login, labels, annotations and taints. These mean the same in
// any cluster, so they are tried without one, which is fast enough to do for each of thousands of nodes.
func SettingsObjection(s Settings) string {
	return objectionTo(encode(s), func(e *element) {
		e.DecodeStruct(new(Settings))
		new(Cluster).checkSettings(e)
	})
}

func objectionTo(n *yaml.Node, check func(*element)) string {
	root := NewRoot(withTags(n), fileSchema)
	check(root)
	problems := root.Problems()
	if len(problems) == 0 {
		return ""
	}
	return removeIt.ReplaceAllString(problems[0].Message, "")
}

// withTags gives an encoded tree the tags that it would have after being written and read.
func withTags(n *yaml.Node) *yaml.Node {
	n.Tag = n.ShortTag()
	for _, child := range n.Content {
		withTags(child)
	}
	return n
}
