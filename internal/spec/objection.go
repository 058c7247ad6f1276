package spec

import (
	"errors"
	"regexp"
	"slices"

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
