package convert

import (
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/draft"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Input is a file to convert, and what the user adds to it.
type Input struct {
	// File is the file's name in Folder, or WholeFolder.
	File string
	Data []byte
	// Folder is where an inventory's group_vars and host_vars are looked for.
	Folder fs.FS
	// FolderPath leads from the new file to Folder.
	FolderPath string
	// KeyFolder is put before the relative path of an SSH key.
	KeyFolder string
	// Terraform has the hosts of a KubeOne manifest that lists none. It is nil for any other input.
	Terraform *Terraform
	// These win over the file's, if they are set.
	Name                   string
	Kubernetes             release.Version
	PodRange, ServiceRange netip.Prefix
}

// Result is a valid cluster file, and all that the user must know about it.
type Result struct {
	// Format names the installer whose file it was.
	Format string `json:"format"`
	Text   []byte `json:"-"`
	// NotCarried has every field of the input that is not in Text, in whole or in part.
	NotCarried []input.Field `json:"notCarried"`
	// Notes are differences that no single field stands for, the gravest first.
	Notes []string `json:"notes"`
}

// format is one installer's file.
type format struct {
	name    string
	matches func(documents []*input.Value) bool
	read    func(c *conversion, documents []*input.Value) error
}

var formats = []format{
	{"KubeOne", isKubeOne, readKubeOne},
	{"sealos", isSealos, readSealos},
	{"k0sctl", isK0sctl, readK0sctl},
	{"CKE", isCKE, readCKE},
	{"RKE", isRKE, readRKE},
	{"kubespray", isKubespray, readKubespray},
}

// Convert tells the format from the content and converts it. The same input
// gives the same result. The error for bad input is Errors.
func Convert(in Input) (*Result, error) {
	documents, err := readInput(in)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(formats, func(f format) bool { return f.matches(documents) })
	if i < 0 {
		return nil, input.Errors{{File: in.File, Reason: whyUnknown(documents[0])}}
	}
	if in.Terraform != nil && !isKubeOne(documents) {
		return nil, input.Errors{{File: in.File, Reason: "--tfjson is only for KubeOne's manifest"}}
	}
	c := &conversion{
		in: in, roots: documents,
		claims: map[slot]claim{}, overriders: map[*input.Value]*input.Value{}, ruled: map[*input.Value]bool{},
	}
	if err := formats[i].read(c, documents); err != nil {
		return nil, err
	}
	return c.result(formats[i].name)
}

// whyUnknown says why no format matches a file, whose keys may tell what was meant.
func whyUnknown(document *input.Value) string {
	switch apiVersion := document.Get("apiVersion").Text(); {
	case apiVersion == clusterfile.APIVersion:
		return "this is a Slipway cluster file already"
	case strings.HasPrefix(apiVersion, "kubeone."):
		return "KubeOne's file needs kind: KubeOneCluster"
	case strings.HasPrefix(apiVersion, sealosGroup):
		return "a Clusterfile needs a document with kind: Cluster"
	case strings.HasPrefix(apiVersion, k0sctlGroup):
		return "k0sctl's file needs a document with kind: Cluster"
	case strings.HasPrefix(apiVersion, "k0s."):
		return "this is k0s's own configuration, which lists no hosts; import k0sctl's file"
	case strings.HasPrefix(apiVersion, "kubeadm."):
		return `this is kubeadm's configuration, which lists no hosts; use "slipway adopt" on the running cluster`
	case document.Get("kubeone_hosts") != nil:
		return `this is Terraform's output for KubeOne, which has only hosts; import the manifest, and give this file as --tfjson`
	}
	return "this is no KubeOne, CKE, k0sctl or RKE1 cluster file, sealos Clusterfile, " +
		"or kubespray inventory with a kube_control_plane group"
}

func readInput(in Input) ([]*input.Value, error) {
	if in.File == input.WholeFolder {
		return input.ReadInventoryFolder(in.Folder, isKubespray)
	}
	documents, err := input.ReadDocuments(in.File, in.Data)
	if err == nil && len(documents) == 0 {
		err = input.Errors{{File: in.File, Reason: "the file is empty"}}
	}
	return documents, err
}

const header = `# Converted from %s by "slipway import". docs/reference/cluster-file.md describes every key.
# Without internet access, name a bundle from "slipway bundle create":
# bundles: [./k8s-VERSION]
`

func (c *conversion) result(format string) (*Result, error) {
	if len(c.failures) > 0 {
		return nil, c.failures
	}
	c.fitEndpoint()
	c.fitFiles()
	c.noteOtherVersion()
	body, err := draft.Format(c.assemble())
	if err != nil {
		return nil, err
	}
	r := &Result{
		Format:     format,
		Text:       append(fmt.Appendf(nil, header, format), body...),
		NotCarried: []input.Field{},
		Notes:      append([]string{}, slices.Concat(c.warnings, c.notes)...),
	}
	if _, err := clusterfile.Parse(r.Text); err != nil {
		return nil, c.explainProblems(err)
	}
	if c.in.Terraform != nil {
		r.Text = withSource(r.Text, c.in.Terraform.Path)
	}
	c.refuseOverridden()
	for _, root := range c.roots {
		r.NotCarried = root.AppendNotCarried(r.NotCarried, nil)
	}
	return r, nil
}
