//go:build bench

package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"path"
	"text/template"

	"sigs.k8s.io/yaml"
)

//go:embed files
var files embed.FS

var templates = template.Must(template.ParseFS(files, "files/*"))

// render fills in one of the templates in the folder files.
func render(name string, data any) ([]byte, error) {
	var out bytes.Buffer
	err := templates.ExecuteTemplate(&out, name, data)
	return out.Bytes(), err
}

// renderJSON fills in a template of YAML or of JSON, and returns JSON on one line, as the API sends it.
func renderJSON(name string, data any) ([]byte, error) {
	text, err := render(name, data)
	if err != nil {
		return nil, err
	}
	if path.Ext(name) == ".yaml" {
		return yaml.YAMLToJSON(text)
	}
	var out bytes.Buffer
	err = json.Compact(&out, text)
	return out.Bytes(), err
}
