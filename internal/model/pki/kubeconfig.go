package pki

import (
	"errors"

	"sigs.k8s.io/yaml"
)

// Kubeconfig is a kubeconfig with one cluster and one user. client-go has these
// types too, but importing it would double the size of slipway-node.
type Kubeconfig struct {
	ClusterName string
	UserName    string
	Cluster     Cluster
	User        User
}

// Cluster is where an API server is, and how to know it.
type Cluster struct {
	Server string `json:"server"`
	CAData []byte `json:"certificate-authority-data,omitempty"`
	CAFile string `json:"certificate-authority,omitempty"`
}

// User is a client's credentials.
type User struct {
	CertData  []byte `json:"client-certificate-data,omitempty"`
	KeyData   []byte `json:"client-key-data,omitempty"`
	CertFile  string `json:"client-certificate,omitempty"`
	KeyFile   string `json:"client-key,omitempty"`
	TokenFile string `json:"tokenFile,omitempty"`
}

type kubeconfigFile struct {
	APIVersion     string         `json:"apiVersion"`
	Kind           string         `json:"kind"`
	Clusters       []namedCluster `json:"clusters"`
	Users          []namedUser    `json:"users,omitempty"`
	Contexts       []namedContext `json:"contexts,omitempty"`
	CurrentContext string         `json:"current-context,omitempty"`
}

type namedCluster struct {
	Name    string  `json:"name"`
	Cluster Cluster `json:"cluster"`
}

type namedUser struct {
	Name string `json:"name"`
	User User   `json:"user"`
}

type namedContext struct {
	Name    string `json:"name"`
	Context struct {
		Cluster string `json:"cluster"`
		User    string `json:"user"`
	} `json:"context"`
}

// Marshal writes the file. Without a UserName it holds only the cluster.
func (k Kubeconfig) Marshal() ([]byte, error) {
	file := kubeconfigFile{APIVersion: "v1", Kind: "Config", Clusters: []namedCluster{{k.ClusterName, k.Cluster}}}
	if k.UserName != "" {
		context := namedContext{Name: k.UserName + "@" + k.ClusterName}
		context.Context.Cluster, context.Context.User = k.ClusterName, k.UserName
		file.Users, file.Contexts, file.CurrentContext = []namedUser{{k.UserName, k.User}}, []namedContext{context}, context.Name
	}
	return yaml.Marshal(file)
}

// ParseKubeconfig reads a file with one cluster and one user.
func ParseKubeconfig(data []byte) (Kubeconfig, error) {
	var file kubeconfigFile
	// The parser's own error could quote the key.
	if yaml.Unmarshal(data, &file) != nil || len(file.Clusters) != 1 || len(file.Users) != 1 {
		return Kubeconfig{}, errors.New("not a kubeconfig with one cluster and one user")
	}
	return Kubeconfig{file.Clusters[0].Name, file.Users[0].Name, file.Clusters[0].Cluster, file.Users[0].User}, nil
}
