package validate

import (
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// The paths of an included file are rewritten to start at the cluster file's folder. They stay relative, so that the
// applied spec is the same from every workstation, and serve finds them from its own folder.

// Rebase puts a folder before a path, unless that says for itself where it starts.
func Rebase(dir, path string) string {
	if dir == "" || dir == "." || filepath.IsAbs(path) || strings.HasPrefix(path, "~") {
		return path
	}
	if strings.HasPrefix(dir, "~") {
		return "~/" + filepath.Join(".", dir[1:], path) // Joining all of it would let a .. cancel the ~.
	}
	return filepath.Join(dir, path)
}

// RebasePaths rewrites a path, or a list of them. Some keys also take PEM text, a URL or a mapping, and those stay.
func RebasePaths(e *yamltree.Element) {
	for _, item := range e.OneOrMany() {
		text := item.Text()
		isRemote := strings.Contains(text, "://") || strings.HasPrefix(text, "s3:")
		if strings.TrimSpace(certs.LocalPath(text)) != "" && !isRemote && item.Origin().Dir != "" {
			item.SetPath(Rebase(item.Origin().Dir, text))
		}
	}
}

// ReadLocalCommand reads a command for the workstation. Of its words, only the program is known to be a path.
func ReadLocalCommand(e *yamltree.Element) []string {
	words := ReadCommand(e)
	if len(words) == 0 || !strings.Contains(words[0], "/") {
		return words
	}
	program := Rebase(e.Origin().Dir, words[0])
	if program == words[0] {
		return words
	}
	if strings.HasPrefix(program, "~") {
		e.Fail("a command cannot start at ~; name this file in extends without ~, or give the program's full path")
	}
	if !strings.Contains(program, "/") {
		program = "./" + program // A bare name would be looked for on the PATH.
	}
	if words[0] = program; e.Is(yaml.SequenceNode) {
		e.Items()[0].SetPath(program)
	} else {
		e.SetPath(shellquote.Join(words...))
	}
	return words
}
