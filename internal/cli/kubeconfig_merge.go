package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/kubeconfig"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// runMerge adds a context whose plugin is this program, and leaves it a first certificate.
func (o *kubeconfigOptions) runMerge(cmd *cobra.Command) error {
	file, err := lastingPath(o.File)
	if err != nil {
		return err
	}
	cluster, err := command.LoadCluster(cmd.Context(), o.File, command.ToUseAPI)
	if err != nil {
		return err
	}
	context := kubeconfig.Context{Name: cmp.Or(o.context, o.subject.CommonName+"@"+cluster.Name), ClusterFile: file}
	if context.Exec, err = o.plugin(file); err != nil {
		return err
	}
	if err := context.CheckMerge(); err != nil {
		return command.BadUsage(err)
	}
	cache, err := kubeconfig.OpenCache(o.request(file))
	if err != nil {
		return err
	}
	defer cache.Close()
	credential, server, err := o.issue(cmd, cluster)
	if err != nil {
		return err
	}
	if err := cache.Put(kubeconfig.Credential{Cert: credential.Cert, Key: credential.Key}); err != nil {
		return err
	}
	context.Server, context.CA = server, credential.CA
	return o.mergeContext(cmd, context)
}

func (o *kubeconfigOptions) mergeContext(cmd *cobra.Command, context kubeconfig.Context) error {
	path, err := context.Merge()
	if err != nil {
		return err
	}
	return o.Print(cmd.OutOrStdout(), map[string]string{"kubeconfig": path, "context": context.Name, "server": context.Server},
		fmt.Sprintf("Wrote the context %s to %s. kubectl now uses it.\n", context.Name, path))
}

// runExec is the plugin. It reads the cluster file only when it needs a new certificate.
func (o *kubeconfigOptions) runExec(cmd *cobra.Command) error {
	file, err := lastingPath(o.File)
	if err != nil {
		return err
	}
	if err := command.KeepPrivate(cmd.OutOrStdout()); err != nil {
		return err
	}
	cache, err := kubeconfig.OpenCache(o.request(file))
	if err != nil {
		return err
	}
	defer cache.Close()
	answer, err := kubeconfig.Plugin{
		Cache: cache, TTL: o.ttl, Renewal: shellquote.Join(append([]string{"slipway"}, o.commandLine("--merge", file)...)...),
		Fetch: func() (kubeconfig.Credential, error) { return o.fetch(cmd, file) },
		Warn:  func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), ui.Clean(text)) },
	}.Answer(cmd.Context())
	if err == nil {
		_, err = command.Exact(cmd.OutOrStdout()).Write(append(answer, '\n'))
	}
	return err
}

func (o *kubeconfigOptions) fetch(cmd *cobra.Command, file string) (kubeconfig.Credential, error) {
	if _, err := os.Stat(file); err != nil {
		return kubeconfig.Credential{}, command.BadUsagef("a new certificate needs the cluster file: %w\n"+
			"  If it has moved, run slipway kubeconfig --merge with its new path", err)
	}
	cluster, err := command.LoadCluster(cmd.Context(), file, command.ToUseAPI)
	if err != nil {
		return kubeconfig.Credential{}, err
	}
	credential, _, err := o.issue(cmd, cluster)
	return kubeconfig.Credential{Cert: credential.Cert, Key: credential.Key}, err
}

// request has the flags that say which certificate is wanted.
func (o *kubeconfigOptions) request(file string) []string {
	flags := []string{"--file=" + file, "--user=" + o.subject.CommonName}
	for _, group := range o.subject.Groups {
		flags = append(flags, "--group="+group)
	}
	if flags = append(flags, "--ttl="+o.ttl.String()); o.longLived {
		flags = append(flags, "--long-lived")
	}
	return flags
}

// commandLine has this command's arguments in another mode, for any working folder.
func (o *kubeconfigOptions) commandLine(mode, file string) []string {
	args := slices.Concat([]string{"kubeconfig", mode}, o.request(file))
	if o.context != "" {
		args = append(args, "--context="+o.context)
	}
	return args
}

// plugin keeps the variables that choose the login, since the shell that runs kubectl may lack them. Neither is a secret.
func (o *kubeconfigOptions) plugin(file string) (*api.ExecConfig, error) {
	program, err := ownPath()
	if err != nil {
		return nil, err
	}
	plugin := kubeconfig.Exec(program, o.commandLine("--exec", file))
	plugin.ProvideClusterInfo = true
	if user := os.Getenv(clusterfile.EnvSSHUser); user != "" {
		plugin.Env = append(plugin.Env, api.ExecEnvVar{Name: clusterfile.EnvSSHUser, Value: user})
	}
	if identity := os.Getenv(clusterfile.EnvSSHIdentity); identity != "" {
		if !strings.HasPrefix(identity, "~") {
			identity, err = filepath.Abs(identity)
		}
		plugin.Env = append(plugin.Env, api.ExecEnvVar{Name: clusterfile.EnvSSHIdentity, Value: identity})
	}
	return plugin, err
}

// ownPath prefers this program's name on the PATH, which may be a link that a package manager moves to each new version.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if found, err := exec.LookPath("slipway"); err == nil && isSameFile(found, self) {
		return found, nil
	}
	return self, nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// lastingPath returns a path by which the cluster file can be read again later, from any folder.
func lastingPath(file string) (string, error) {
	if file == command.Stdin || file == "/dev/stdin" || strings.HasPrefix(file, "/dev/fd/") || strings.HasPrefix(file, "/proc/") {
		return "", command.BadUsagef("the context refers to the cluster file by its path, so -f cannot be standard input or a pipe")
	}
	return filepath.Abs(file)
}
