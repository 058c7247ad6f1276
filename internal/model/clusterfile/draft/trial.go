package draft

import (
	"errors"
	"regexp"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

var (
	// parsedProblems remembers the parser's answers, since most hosts ask the same.
	parsedProblems memo.Table[clusterfile.Problems]
	// removeIt is advice for a file that has the setting.
	removeIt = regexp.MustCompile(`(;|, so) remove it$`)
)

// Objection tries settings before they are put in a file. It returns the first problem that the parser
// would find with the cluster at a path for which counts is true. Without one, the Message is "".
func Objection(c *clusterfile.Cluster, counts func(path string) bool) yamltree.Problem {
	text, err := Format(c)
	if err != nil {
		return yamltree.Problem{Message: "it cannot be written as YAML"}
	}
	problems := parsedProblems.Get(text, func() clusterfile.Problems {
		_, err := clusterfile.ParsePartial(text)
		problems, _ := errors.AsType[clusterfile.Problems](err)
		return problems
	})
	first := lists.Find(problems, func(p yamltree.Problem) bool { return counts(p.Path) })
	return yamltree.Problem{Kind: first.Kind, Message: removeIt.ReplaceAllString(first.Message, "")}
}

// NameObjection returns the problem that the parser would find with a node's name, or "".
func NameObjection(name string) string {
	root := yamltree.NewRoot(yamltree.WithTags(yamltree.TextNode(name)), new(yamltree.Schema))
	validate.Name(root)
	return firstProblem(root.Problems())
}

// SettingsObjection is Objection for a login, labels, annotations and taints. These mean the same in
// any cluster, so they are tried without one, which is fast enough to do for each of thousands of nodes.
func SettingsObjection(s clusterfile.Settings) string {
	return firstProblem(clusterfile.CheckSettings(yamltree.WithTags(encode(s))))
}

func firstProblem(problems clusterfile.Problems) string {
	if len(problems) == 0 {
		return ""
	}
	return removeIt.ReplaceAllString(problems[0].Message, "")
}
