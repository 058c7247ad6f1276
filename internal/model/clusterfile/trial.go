package clusterfile

import (
	"errors"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

var (
	// parsedProblems remembers the parser's answers, since most hosts ask the same.
	parsedProblems memo.Table[Problems]
	// removeIt is advice for a file that has the setting.
	removeIt = regexp.MustCompile(`(;|, so) remove it$`)
)

// Objection tries settings before they are put in a file. It returns the first problem that the parser
// would find with the cluster at a path for which counts is true. Without one, the Message is "".
func (c *Cluster) Objection(counts func(path string) bool) yamltree.Problem {
	text, err := c.Format()
	if err != nil {
		return yamltree.Problem{Message: "it cannot be written as YAML"}
	}
	problems := parsedProblems.Get(text, func() Problems {
		_, err := parse(text, someSettings)
		problems, _ := errors.AsType[Problems](err)
		return problems
	})
	if i := slices.IndexFunc(problems, func(p yamltree.Problem) bool { return counts(p.Path) }); i >= 0 {
		return yamltree.Problem{Kind: problems[i].Kind, Message: removeIt.ReplaceAllString(problems[i].Message, "")}
	}
	return yamltree.Problem{}
}

// NameObjection returns the problem that the parser would find with a node's name, or "".
func NameObjection(name string) string {
	return firstProblem(yamltree.TextNode(name), validate.Name)
}

// SettingsObjection is Objection for a login, labels, annotations and taints. These mean the same in
// any cluster, so they are tried without one, which is fast enough to do for each of thousands of nodes.
func SettingsObjection(s Settings) string {
	return firstProblem(encode(s), func(e *yamltree.Element) {
		e.DecodeStruct(new(Settings))
		new(Cluster).checkSettings(e)
	})
}

func firstProblem(n *yaml.Node, check func(*yamltree.Element)) string {
	root := yamltree.NewRoot(yamltree.WithTags(n), fileSchema)
	check(root)
	problems := root.Problems()
	if len(problems) == 0 {
		return ""
	}
	return removeIt.ReplaceAllString(problems[0].Message, "")
}
