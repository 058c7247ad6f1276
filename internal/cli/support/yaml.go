package support

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Under these keys a secret may have been written in place: in a pod, and in a cluster file.
const podText = `^(?:command|httpHeaders)$|` + redact.SecretWord + `$`

var (
	freeInPod  = regexp.MustCompile(`(?i)` + podText)
	freeInFile = regexp.MustCompile(`(?i)^(?:env|content|values|patches|healthCheck|gate|afterStop|corefile)$|` + podText)
)

// maskYAML leaves out the comments, and the text under the keys that free matches.
func maskYAML(data []byte, free *regexp.Regexp) (string, error) {
	text, err := yamltree.ReadText(data)
	if err != nil {
		return "", err
	}
	documents, err := yamltree.ReadDocuments(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range documents {
		maskNode(document, free, false)
		if err := encoder.Encode(document); err != nil {
			return "", err
		}
	}
	return out.String(), nil
}

func maskNode(n *yaml.Node, free *regexp.Regexp, hide bool) {
	// One key a line, so that scrubbing a line takes no other with it.
	n.HeadComment, n.LineComment, n.FootComment, n.Style = "", "", "", 0
	switch {
	case hide && n.Kind == yaml.AliasNode:
		maskNode(n.Alias, free, true)
	case hide && n.Kind == yaml.ScalarNode:
		n.SetString(hidden)
	}
	for i, child := range n.Content {
		switch {
		case n.Kind != yaml.MappingNode:
			maskNode(child, free, hide)
		case i%2 == 0:
			maskNode(child, free, false)
		default:
			// A container's args are a list. A component's are flags, which their names tell apart.
			key, value := n.Content[i-1].Value, child
			if child.Kind == yaml.AliasNode {
				value = child.Alias
			}
			maskNode(child, free, hide || free.MatchString(key) || key == "args" && value.Kind == yaml.SequenceNode)
		}
	}
}
