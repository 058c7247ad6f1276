package support

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/spec"
)

// freeText are the keys of a cluster file under which a secret may have been written in place.
var freeText = []string{"env", "content", "values", "patches", "command", "healthCheck", "gate", "afterStop"}

// maskClusterFile leaves out its comments and its free text.
func maskClusterFile(data []byte) (string, error) {
	text, err := spec.ReadText(data)
	if err != nil {
		return "", err
	}
	documents, err := spec.ReadDocuments(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range documents {
		maskNode(document, false)
		if err := encoder.Encode(document); err != nil {
			return "", err
		}
	}
	return out.String(), nil
}

func maskNode(n *yaml.Node, free bool) {
	// One key a line, so that scrubbing a line takes no other with it.
	n.HeadComment, n.LineComment, n.FootComment, n.Style = "", "", "", 0
	switch {
	case free && n.Kind == yaml.AliasNode:
		maskNode(n.Alias, true)
	case free && n.Kind == yaml.ScalarNode:
		n.SetString(hidden)
	}
	for i, child := range n.Content {
		if n.Kind != yaml.MappingNode {
			maskNode(child, free)
		} else {
			maskNode(child, i%2 == 1 && (free || slices.Contains(freeText, n.Content[i-1].Value)))
		}
	}
}
