package addon

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lib/charset"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

// kustomizing is held by each build, since kustomize keeps a build's OpenAPI schema in a global variable.
var kustomizing sync.Mutex

func kustomize(dir string) ([]object, error) {
	kustomizing.Lock()
	defer kustomizing.Unlock()
	disk := &localFiles{FileSystem: filesys.MakeFsOnDisk(), manifests: map[string]bool{}}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, dir)
	if err = cmp.Or(disk.refusal, withoutQuotedInput(err)); err != nil {
		return nil, err
	}
	text, err := built.AsYaml()
	if err != nil {
		return nil, withoutQuotedInput(err)
	}
	return parseObjects(string(text))
}

// quotedInput lists the places where kustomize's errors quote their input, which may be a Secret, and what to say instead.
// Its errors have no types to go by. Each pattern takes as much as it can, since the input may hold what ends a quotation.
var quotedInput = []struct {
	pattern *regexp.Regexp
	instead string
}{
	// The cause follows these.
	{regexp.MustCompile("(?s) with config: `.*(?:\n|\\\\n)`: "), ": "},
	{regexp.MustCompile(`(?s)literal sources \[.*, expected key=value`), "invalid literal source, expected key=value"},
	{regexp.MustCompile(`(?s): decoding .*: `), ": decoding a patch: "},
	{regexp.MustCompile(`(?s)map\[string\]interface \{\}\{.*\}: `), ""},
	{regexp.MustCompile("(?s)(cannot (?:decode|unmarshal) !!\\w+) `.*`"), "$1"},
	{regexp.MustCompile(`unknown anchor '.*' referenced`), "unknown anchor referenced"},
	// The cause comes before these.
	{regexp.MustCompile(`(?s)line \[[\d ]*\] has invalid utf8 bytes.*`), "a line has invalid utf8 bytes"},
	{regexp.MustCompile(`(?s)\[patch: .*`), "(written in place)"},
	{regexp.MustCompile(`(?s)(must specify one of patch and path|can't be set at the same time|must specify a target for patch|` +
		`patch appears to be empty|is out of bounds|is not a string|` +
		`invalid document separator|invalid map key|unsupported map key).*`), "$1"},
	{regexp.MustCompile(`(?s)[:,]? (?:in object map\[|node contents:|content summary:|for the following resource:).*`), ""},
	// Kustomize takes YAML that it cannot read for the name of a file.
	{regexp.MustCompile(`(?s)(?:evalsymlink failure on|accumulating resources from) '[^']*(?:\n|\{|: ).*`),
		"a patch or configuration that is written in place is not a valid object"},
}

// withoutQuotedInput returns an error of kustomize's with its cause and its files' names, but none of their values.
func withoutQuotedInput(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, quote := range quotedInput {
		text = quote.pattern.ReplaceAllString(text, quote.instead)
	}
	return errors.New(text)
}

// localFiles is the disk as kustomize sees it. It hides a file that is over the limits, and a kustomization
// that names something remote, which kustomize would fetch past the proxy, the lock file and the bundles.
type localFiles struct {
	filesys.FileSystem
	// manifests has the real paths of the files that kustomizations name as YAML. Any other is a generator's, and stays exact.
	manifests map[string]bool
	// refusal is kept here because kustomize takes some failed reads for a file that is absent.
	refusal error
}

func (l *localFiles) ReadFile(path string) ([]byte, error) {
	if !l.Exists(path) || l.IsDir(path) {
		return l.FileSystem.ReadFile(path) // kustomize tries names and folders, and expects these errors.
	}
	data, err := l.read(path)
	l.refusal = cmp.Or(l.refusal, err)
	return data, err
}

func (l *localFiles) read(path string) ([]byte, error) {
	data, err := userfile.Read(path, userfile.Manifest)
	if err != nil {
		return nil, err
	}
	text := charset.Decode(data)
	if err := checkAliases(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	switch {
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)):
		return text, l.noteManifests(path, text)
	case l.manifests[path]:
		if err := checkSeparators(text); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return text, nil
	}
	return data, nil
}

// noteManifests remembers the files that a kustomization names, and refuses one that is remote.
func (l *localFiles) noteManifests(path string, kustomization []byte) error {
	var k struct {
		Resources, Bases, Components, Crds, Configurations, Generators, Transformers, PatchesStrategicMerge []string
		Patches, PatchesJSON6902, Replacements                                                              []struct{ Path string }
	}
	_ = yaml.Unmarshal(kustomization, &k) // What is malformed is kustomize's to report.
	names := slices.Concat(k.Resources, k.Bases, k.Components, k.Crds, k.Configurations,
		k.Generators, k.Transformers, k.PatchesStrategicMerge)
	for _, patch := range slices.Concat(k.Patches, k.PatchesJSON6902, k.Replacements) {
		names = append(names, patch.Path)
	}
	for _, name := range names {
		if remote.MatchString(name) {
			return fmt.Errorf("%s names %s; download it, so that the same file always means the same", path, name)
		}
		if target, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(path), name)); err == nil {
			l.manifests[target] = true
		}
	}
	return nil
}

var remote = regexp.MustCompile(`^(?i)(git::)?(\w+://|[\w-]+@[\w.-]+[:/]|github\.com[:/])\S*$`)
