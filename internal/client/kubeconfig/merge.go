// Package kubeconfig edits a person's own kubeconfig, and is the exec plugin that gives kubectl its certificates.
package kubeconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Context is a way into one cluster. Its context, cluster and user all have its name, so it shares no entry with another.
type Context struct {
	Name   string
	Server string
	CA     []byte
	Exec   *api.ExecConfig
	// ClusterFile is the absolute path of the file that it was made from.
	ClusterFile string
}

// markName is the extension by which a context that Merge has written is known.
const markName = "slipway"

type mark struct {
	ClusterFile string `json:"clusterFile"`
}

// Marshal returns a kubeconfig that has only this context.
func (c Context) Marshal() ([]byte, error) {
	config := api.NewConfig()
	c.putIn(config)
	return clientcmd.Write(*config)
}

// putIn keeps what a person may have added, such as a namespace or a proxy, and the file that each entry is in.
func (c Context) putIn(config *api.Config) {
	cluster, user, context := entry(config.Clusters, c.Name), entry(config.AuthInfos, c.Name), entry(config.Contexts, c.Name)
	cluster.Server, cluster.CertificateAuthorityData = c.Server, c.CA
	cluster.CertificateAuthority, cluster.InsecureSkipTLSVerify = "", false
	user.Exec = c.Exec
	context.Cluster, context.AuthInfo, config.CurrentContext = c.Name, c.Name, c.Name
}

func entry[T any](entries map[string]*T, name string) *T {
	if entries[name] == nil {
		entries[name] = new(T)
	}
	return entries[name]
}

// Merge adds the context to the kubeconfig that kubectl uses, or renews it there, and makes it the current one.
// It returns the file that has the context.
func (c Context) Merge() (string, error) {
	files, config, err := load()
	if err != nil {
		return "", err
	}
	if err := c.checkName(config); err != nil {
		return "", err
	}
	c.putIn(config)
	context := config.Contexts[c.Name]
	if context.LocationOfOrigin == "" {
		context.Extensions, context.LocationOfOrigin = map[string]runtime.Object{}, files.GetDefaultFilename()
	}
	raw, _ := json.Marshal(mark{c.ClusterFile}) // text always encodes
	context.Extensions[markName] = &runtime.Unknown{Raw: raw, ContentType: runtime.ContentTypeJSON}
	if err := clientcmd.ModifyConfig(files, *config, false); errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("write your kubeconfig: %w\n  Unless another program is writing it now, delete that lock", err)
	} else if err != nil {
		return "", fmt.Errorf("write your kubeconfig: %w", err)
	}
	return context.LocationOfOrigin, nil
}

// CheckMerge fails if Merge would refuse the context, whatever its server and CA turn out to be.
func (c Context) CheckMerge() error {
	_, config, err := load()
	if err != nil {
		return err
	}
	if cluster := config.Clusters[c.Name]; cluster != nil {
		c.Server = cluster.Server
	}
	return c.checkName(config)
}

// checkName lets a context replace only what Merge has written for the same cluster, whose file or server may have moved.
func (c Context) checkName(config *api.Config) error {
	cluster, user, context := config.Clusters[c.Name], config.AuthInfos[c.Name], config.Contexts[c.Name]
	if cluster == nil && user == nil && context == nil {
		return nil
	}
	const remedy = "\n  Choose another name with --context, or delete its context, cluster and user with kubectl config"
	switch made := markOf(context); {
	case made.ClusterFile == "":
		return fmt.Errorf("your kubeconfig has an entry %q that Slipway did not write"+remedy, c.Name)
	case made.ClusterFile != c.ClusterFile && (cluster == nil || cluster.Server != c.Server):
		return fmt.Errorf("your kubeconfig has the context %q for the cluster of %s"+remedy, c.Name, made.ClusterFile)
	}
	return nil
}

// markOf returns the zero value for a context that is nil, or someone else's.
func markOf(context *api.Context) (m mark) {
	if context == nil {
		return m
	}
	if extension, ok := context.Extensions[markName].(*runtime.Unknown); ok {
		_ = json.Unmarshal(extension.Raw, &m) // a damaged mark is none
	}
	return m
}

// load reads $KUBECONFIG, or else ~/.kube/config. client-go's own defaults go by the home folder that the process began with.
func load() (*clientcmd.PathOptions, *api.Config, error) {
	files := &clientcmd.PathOptions{
		EnvVar: clientcmd.RecommendedConfigPathEnvVar, LoadingRules: &clientcmd.ClientConfigLoadingRules{DoNotResolvePaths: true},
	}
	if len(files.GetEnvVarFiles()) == 0 {
		dir, err := kubeFolder()
		if err != nil {
			return nil, nil, err
		}
		files.GlobalFile = filepath.Join(dir, clientcmd.RecommendedFileName)
	}
	for _, path := range files.GetLoadingPrecedence() {
		_, err := clientcmd.LoadFromFile(path)
		if _, isOfFile := errors.AsType[*fs.PathError](err); err != nil && !isOfFile {
			// The parser's error may quote a key or a token.
			return nil, nil, fmt.Errorf("%s is no kubeconfig; kubectl config view says what is wrong with it", path)
		}
	}
	config, err := files.GetStartingConfig()
	return files, config, err
}

func kubeFolder() (string, error) {
	home, err := os.UserHomeDir()
	return filepath.Join(home, clientcmd.RecommendedHomeDir), err
}
