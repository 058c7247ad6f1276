package local

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const starterTemplate = `# A Slipway cluster file. docs/reference/cluster-file.md describes every key, and
# schema/cluster.schema.json lets an editor check and complete them.
apiVersion: slipway/v1
kind: Cluster
name: {{scalar .Name}}
kubernetes: {{scalar .Kubernetes}}

# Upstream's binaries and images are downloaded, unless bundles from
# "slipway bundle create" are listed. Paths are relative to this file.
{{- if .Bundles}}
bundles:
{{- range .Bundles}}
  - {{scalar .}}
{{- end}}
{{- else}}
# bundles:
#   - ./cluster.bundle
{{- end}}

# How to log in: as root, or as a user who can sudo. Each host's key must be in
# ~/.ssh/known_hosts. SLIPWAY_SSH_USER and SLIPWAY_SSH_IDENTITY override the file.
ssh:
  {{if .SSHUser}}user: {{scalar .SSHUser}}{{else}}# user: ops{{end}}
  {{if .SSHIdentity}}identityFile: {{scalar .SSHIdentity}}{{else}}# identityFile: ~/.ssh/id_ed25519{{end}}
  port: 22
  # jump: bastion.example.com

# Three control-plane nodes survive the loss of one. Without workers, they run
# the workloads. A node without a name takes its host's name in lower case.
nodes:
{{- range .Nodes}}
  - {{if .Name}}name: {{scalar .Name}}
    {{end}}address: {{scalar .Address}}
    role: {{.Role}}
{{- end}}

# The ranges cannot change later, and must not overlap any network that the hosts use.
network:
  podCIDRs: [{{scalar .PodRange}}]
  serviceCIDRs: [{{scalar .ServiceRange}}]

# How people reach the API from outside the hosts.
# api:
#   externalURL: https://k8s.example.com:6443
#   extraNames: [k8s.example.com]

# How a change goes from host to host. The gate must succeed before each batch.
# rollout:
#   maxUnavailable: 25%
#   gate: ./check-alerts
#   drainTimeout: 10m

# Settings of Kubernetes' components. A group or a node can have its own.
# components:
#   apiServer:
#     args: {audit-log-maxage: "60"}
#   kubelet:
#     config: {maxPods: 200}
`

// starter holds what init's flags say.
type starter struct {
	Name, Kubernetes       string
	Bundles                []string
	SSHUser, SSHIdentity   string
	Nodes                  []starterNode
	PodRange, ServiceRange string
}

type starterNode struct {
	Name, Address string
	Role          clusterfile.Role
}

// NewInitCommand returns "slipway init".
func NewInitCommand() *cobra.Command {
	var (
		s                      starter
		o                      command.Options
		controlPlanes, workers []string
	)
	cmd := &cobra.Command{
		Use:   "init --name NAME --control-planes HOSTS [--workers HOSTS]",
		Short: "Write a cluster file from lists of hosts",
		Long: `Write a commented cluster file. A host is ADDRESS or NAME=ADDRESS.

An existing file is never overwritten, and no host is contacted.`,
		Example: "  slipway init --name prod --control-planes 192.0.2.11,192.0.2.12,192.0.2.13 --workers w1=192.0.2.21",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.addNodes(clusterfile.ControlPlane, controlPlanes)
			if s.Name == "" || len(s.Nodes) == 0 {
				return command.BadUsagef("init needs --name and --control-planes, as in:\n%s", cmd.Example)
			}
			s.addNodes(clusterfile.Worker, workers)
			if strings.Contains(s.Nodes[0].Address, ":") {
				if !cmd.Flags().Changed("pod-cidr") {
					s.PodRange = networking.DefaultPodRangeIPv6
				}
				if !cmd.Flags().Changed("service-cidr") {
					s.ServiceRange = networking.DefaultServiceRangeIPv6
				}
			}
			text, err := s.render(filepath.Dir(o.File))
			if err != nil {
				return err
			}
			return o.WriteDraft(cmd, command.Draft{Text: text, Next: "slipway apply"})
		},
	}
	o.AddDraftFile(cmd)
	flags := cmd.Flags()
	flags.StringVar(&s.Name, "name", "", "the cluster's name")
	flags.StringSliceVar(&controlPlanes, "control-planes", nil, "control-plane `hosts`, joined by commas")
	flags.StringSliceVar(&workers, "workers", nil, "worker `hosts`, joined by commas")
	flags.StringVar(&s.Kubernetes, "kubernetes", "",
		"the Kubernetes `version` (default: the newest in the bundles, or else "+release.Newest().String()+")")
	flags.StringArrayVar(&s.Bundles, "bundle", nil, "the `path` of a bundle of binaries and images")
	flags.StringVar(&s.SSHUser, "ssh-user", "", "the `user` to log in as (default: the local user)")
	flags.StringVar(&s.SSHIdentity, "ssh-identity", "", "the `path` of the private key to log in with")
	flags.StringVar(&s.PodRange, "pod-cidr", networking.DefaultPodRange, "the address `range` of pods")
	flags.StringVar(&s.ServiceRange, "service-cidr", networking.DefaultServiceRange, "the address `range` of Services")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "control-plane" || name == "worker" {
			name += "s"
		}
		return pflag.NormalizedName(name)
	})
	return cmd
}

func (s *starter) addNodes(role clusterfile.Role, hosts []string) {
	for _, host := range hosts {
		if strings.TrimSpace(host) == "" {
			continue
		}
		name, address, named := strings.Cut(host, "=")
		if !named {
			name, address = "", host
		}
		s.Nodes = append(s.Nodes, starterNode{strings.TrimSpace(name), strings.TrimSpace(address), role})
	}
}

// version is the one asked for, or the newest that the cluster could get.
func (s *starter) version() (release.Version, error) {
	if s.Kubernetes != "" {
		version, err := release.ParseVersion(s.Kubernetes)
		if err != nil {
			return version, command.BadUsagef("--kubernetes: %w", err)
		}
		return version, nil
	}
	var bundled []release.Version
	for _, path := range s.Bundles {
		b, err := bundle.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // "slipway bundle create" makes it from the cluster file
		}
		if err != nil {
			return release.Version{}, command.BadUsagef("--bundle: %w", err)
		}
		bundled = append(bundled, b.Kubernetes)
		_ = b.Close() // it was only read
	}
	if len(bundled) == 0 {
		return release.Newest(), nil
	}
	return slices.MaxFunc(bundled, release.Version.Compare), nil
}

// render returns a valid cluster file that is to be saved in dir.
func (s *starter) render(dir string) ([]byte, error) {
	version, err := s.version()
	if err != nil {
		return nil, err
	}
	s.Kubernetes = version.String()
	if s.SSHIdentity, err = command.PathFrom(dir, s.SSHIdentity); err != nil {
		return nil, err
	}
	for i, path := range s.Bundles {
		if s.Bundles[i], err = command.PathFrom(dir, path); err != nil {
			return nil, err
		}
	}

	var text bytes.Buffer
	page := template.Must(template.New("cluster").Funcs(template.FuncMap{"scalar": yamlScalar}).Parse(starterTemplate))
	if err := page.Execute(&text, s); err != nil {
		return nil, err
	}
	if _, err := clusterfile.Parse(text.Bytes()); err != nil {
		return nil, command.BadUsage(command.FlagProblems(err))
	}
	return text.Bytes(), nil
}

var plainScalar = regexp.MustCompile(`^[\w./~-]+$`)

// yamlScalar quotes text unless every YAML reader takes it as that text.
func yamlScalar(text string) string {
	read, err := yaml.YAMLToJSON([]byte(text))
	if err == nil && plainScalar.MatchString(text) && string(read) == strconv.Quote(text) {
		return text
	}
	return strconv.Quote(text)
}
