package spec

import (
	"regexp"

	"sigs.k8s.io/yaml"
)

var sshUserPattern = regexp.MustCompile(`^\S+$`)

// Parse reads a cluster file.
func Parse(data []byte) (*Cluster, error) {
	var c Cluster
	if err := yaml.UnmarshalStrict(data, &c); err != nil {
		return nil, refusal(1, 1, "%v", err)
	}
	return &c, nil
}
