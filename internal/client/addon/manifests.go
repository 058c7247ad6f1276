package addon

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lib/charset"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

// readManifests reads a file, or all YAML and JSON files below a folder in the order of their names.
func readManifests(root string) ([]object, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	var objects []object
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != root && strings.HasPrefix(filepath.Base(path), ".")
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
		switch {
		case err != nil:
			return err
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir(), hidden, path != root && !isManifest:
			return nil
		case slices.Contains(konfig.RecognizedKustomizationFileNames(), entry.Name()):
			return fmt.Errorf("%s is a kustomization; name its folder under kustomize, not manifests", path)
		}
		text, err := userfile.Read(path, userfile.Manifest)
		if err != nil {
			return err
		}
		found, err := parseObjects(string(text))
		if objects = append(objects, found...); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	return objects, err
}

// parseObjects reads a stream of YAML documents, or JSON, and opens lists. Its errors show none of the text.
func parseObjects(text string) ([]object, error) {
	decoded := charset.Decode([]byte(text))
	if err := cmp.Or(checkSeparators(decoded), checkAliases(decoded)); err != nil {
		return nil, err
	}
	documents := kyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(decoded)))
	var objects []object
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil {
			objects, err = appendDocument(objects, document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// checkSeparators refuses documents that Kubernetes' readers would not split, and of which they would keep only the first.
func checkSeparators(text []byte) error {
	if bytes.Contains(text, []byte("\r---")) {
		return errors.New("a line before --- ends in CR alone; save the file with LF or CRLF")
	}
	return nil
}

func appendDocument(objects []object, document []byte) ([]object, error) {
	data, err := yaml.YAMLToJSON(document)
	if err != nil {
		return nil, err
	}
	o := &unstructured.Unstructured{}
	if kjson.Unmarshal(data, &o.Object) != nil {
		return nil, errors.New("it is not a mapping")
	}
	add := func(item runtime.Object) error {
		o, _ := item.(object)
		if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
			return errors.New("an object needs apiVersion, kind and metadata.name")
		}
		objects = append(objects, o)
		return nil
	}
	switch {
	case len(o.Object) == 0:
	case o.IsList() && strings.HasSuffix(o.GetKind(), "List"):
		err = o.EachListItem(add)
	default:
		err = add(o)
	}
	return objects, err
}
