package clusterfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestFileReferenceIsCurrent(t *testing.T) {
	root := generateSchema(t)
	root.Required = root.AnyOf[0].Required
	text := "# Cluster file reference\n\n" +
		"Generated from the types by `make generate`. [The cluster file](../cluster-file.md) explains the keys, with examples.\n" +
		"The keys of Kubernetes' own types are in [the schema](../../schema/cluster.schema.json).\n" + referenceSection("Top level", root)
	for _, name := range slices.Sorted(maps.Keys(root.Definitions)) {
		if ownType(name) {
			text += referenceSection(name, root.Definitions[name])
		}
	}
	golden(t, "../../../docs/reference/cluster-file.md", text)
}

// ownType tells Slipway's from upstream's, whose names have their package.
func ownType(definition string) bool { return !strings.Contains(definition, ".") }

func referenceSection(title string, s *schema) string {
	text := "\n## " + title + "\n\n| Key | Type | Meaning |\n|---|---|---|\n"
	cell := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		meaning := s.Properties[key].Description
		if slices.Contains(s.Required, key) {
			meaning = "Required. " + meaning
		}
		text += fmt.Sprintf("| `%s` | %s | %s |\n", key, typeInWords(s.Properties[key]), cell(meaning))
	}
	return text
}

// typeInWords is empty for null.
func typeInWords(s *schema) string {
	var choices []string
	inner := func(s *schema) string {
		words := typeInWords(s)
		if strings.Contains(words, " or ") {
			return "(" + words + ")"
		}
		return words
	}
	name := strings.TrimPrefix(s.Ref, "#/definitions/")
	values, isMap := s.Additional.(*schema)
	switch {
	case s.Ref != "" && ownType(name):
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	case s.Ref != "":
		return "Kubernetes' `" + name[strings.LastIndex(name, ".")+1:] + "`"
	case s.Items != nil:
		return "list of " + inner(s.Items)
	case isMap:
		return "map of " + inner(values)
	case slices.Contains(s.Type, "string") && slices.Contains(s.Type, "boolean"):
		return "text" // a number or a boolean is read as it is written
	}
	for _, kind := range s.Type {
		choices = append(choices, strings.NewReplacer("string", "text", "object", "map", "null", "").Replace(kind))
	}
	for _, value := range s.Enum {
		if value != nil {
			choices = append(choices, fmt.Sprintf("`%v`", value))
		}
	}
	for _, other := range s.AnyOf {
		choices = append(choices, typeInWords(other))
	}
	return strings.Join(slices.Compact(slices.DeleteFunc(choices, func(c string) bool { return c == "" })), " or ")
}
