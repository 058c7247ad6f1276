package clusterfile

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// localFile is part of a configuration that is given in place or as a file. Its
// path is empty once the rest is filled in.
type localFile struct{ path string }

// readInlineOrPath fills in out, or the file that it embeds.
func readInlineOrPath[T any](e *yamltree.Element, out *T, file *localFile) {
	if !e.Is(yaml.ScalarNode) {
		e.DecodeStruct(out)
	} else {
		file.path = readLocalPath(e)
	}
}

func readLocalPath(e *yamltree.Element) string {
	path := e.ReadText()
	if strings.TrimSpace(path) == "" || strings.Contains(path, "\n") {
		e.Fail("must be a mapping or the path of a file; to give it in place, write it without a |")
	}
	return path
}

// readLocalFile decodes and checks a local file as strictly as the cluster file. Its problems are
// reported at the field that names it, each with its position in the local file.
func readLocalFile[T any](r *resolver, field, path string, check func(*T, *yamltree.Element)) (*T, bool) {
	at := reference{field: field}
	text, err := r.read(reference{path: path})
	if err != nil {
		r.report(at, err)
		return nil, false
	}
	out := new(T)
	document, err := readDocument([]byte(text))
	if err == nil {
		root := yamltree.NewRoot(document, fileSchema)
		root.Decode(out)
		check(out, root)
		err = root.Problems().Err()
	}
	if problems, ok := errors.AsType[Problems](err); ok {
		var all []error
		for _, p := range problems {
			p.Message = strings.TrimSuffix(p.Message, adviceInit)
			all = append(all, fmt.Errorf("%s:%s", path, p))
		}
		err = errors.Join(all...)
	}
	r.report(at, err)
	return out, err == nil
}
