package spec

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// localFile is part of a configuration that is given in place or as a file. Its
// path is empty once the rest is filled in.
type localFile struct{ path string }

// readPlaceOrPath fills in out, or the file that it embeds.
func readPlaceOrPath[T any](e *element, out *T, file *localFile) {
	if !e.is(yaml.ScalarNode) {
		e.DecodeStruct(out)
	} else {
		file.path = readLocalPath(e)
	}
}

func readLocalPath(e *element) string {
	path := e.ReadText()
	if strings.TrimSpace(path) == "" || strings.Contains(path, "\n") {
		e.fail("must be a mapping or the path of a file; to give it in place, write it without a |")
	}
	return path
}

// readLocalFile holds a file to the same rules as the cluster file. Its problems
// are noted at the field that names it, each with its own place.
func readLocalFile[T any](r *resolver, field, path string, check func(*T, *element)) (*T, bool) {
	at := reference{field: field}
	text, err := r.read(reference{path: path})
	if err != nil {
		r.note(at, err)
		return nil, false
	}
	out := new(T)
	document, err := readDocument([]byte(text))
	if err == nil {
		root := NewRoot(document, fileSchema)
		root.Decode(out)
		check(out, root)
		err = root.Problems().err()
	}
	if problems, ok := errors.AsType[Problems](err); ok {
		var all []error
		for _, p := range problems {
			p.Message = strings.TrimSuffix(p.Message, adviceInit)
			all = append(all, fmt.Errorf("%s:%s", path, p))
		}
		err = errors.Join(all...)
	}
	r.note(at, err)
	return out, err == nil
}
