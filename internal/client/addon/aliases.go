package addon

import (
	"bufio"
	"bytes"

	"go.yaml.in/yaml/v3"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// checkAliases refuses a stream of YAML documents whose aliases are not safe to expand. It also
// looks at YAML inside strings, which is how a kustomization holds patches. Documents without
// an alias do not count, and what is not YAML is left for its reader to report.
func checkAliases(text []byte) error { return yamltree.CheckExpansion(documentsWithAliases(text)) }

func documentsWithAliases(text []byte) []*yaml.Node {
	if !mayHaveAlias(text) {
		return nil
	}
	var found []*yaml.Node
	documents := kyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for document, err := documents.Read(); err == nil; document, err = documents.Read() {
		var tree yaml.Node
		if !mayHaveAlias(document) || yaml.Unmarshal(document, &tree) != nil || len(tree.Content) == 0 {
			continue
		}
		root, hasAlias := tree.Content[0], false
		eachBelow(root, func(n *yaml.Node) {
			if n.Kind == yaml.AliasNode {
				hasAlias = true
			} else {
				found = append(found, documentsWithAliases([]byte(n.Value))...)
			}
		})
		if hasAlias {
			found = append(found, root)
		}
	}
	return found
}

// eachBelow does not follow aliases.
func eachBelow(n *yaml.Node, visit func(*yaml.Node)) {
	for _, child := range n.Content {
		visit(child)
		eachBelow(child, visit)
	}
}

func mayHaveAlias(text []byte) bool {
	return bytes.Contains(text, []byte("&")) && bytes.Contains(text, []byte("*"))
}
