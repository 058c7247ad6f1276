package clusterfile

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"net/netip"
	"os/exec"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	logsv1 "k8s.io/component-base/logs/api/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// The schema's generator reads descriptions from Go source, so it is no part of the product.

// schema is the part of JSON Schema, draft 7, that the cluster file needs.
type schema struct {
	Schema        string             `json:"$schema,omitempty"`
	Title         string             `json:"title,omitempty"`
	Description   string             `json:"description,omitempty"`
	Ref           string             `json:"$ref,omitempty"`
	Type          []string           `json:"type,omitempty"`
	Enum          []any              `json:"enum,omitempty"`
	Pattern       string             `json:"pattern,omitempty"`
	Minimum       int                `json:"minimum,omitempty"`
	Maximum       int                `json:"maximum,omitempty"`
	Items         *schema            `json:"items,omitempty"`
	Required      []string           `json:"required,omitempty"`
	Properties    map[string]*schema `json:"properties,omitempty"`
	Patterns      map[string]*schema `json:"patternProperties,omitempty"`
	Additional    any                `json:"additionalProperties,omitempty"` // false or a *schema
	MinProperties int                `json:"minProperties,omitempty"`
	MaxProperties int                `json:"maxProperties,omitempty"`
	AnyOf         []*schema          `json:"anyOf,omitempty"`
	AllOf         []*schema          `json:"allOf,omitempty"`
	If            *schema            `json:"if,omitempty"`
	Then          *schema            `json:"then,omitempty"`
	Definitions   map[string]*schema `json:"definitions,omitempty"`
}

func ofType(types ...string) *schema { return &schema{Type: types} }
func anyScalar() *schema             { return ofType("string", "number", "boolean") }
func listOf(item *schema) *schema    { return &schema{Type: []string{"array"}, Items: item} }
func matching(pattern string, types ...string) *schema {
	return &schema{Type: types, Pattern: pattern}
}

// orNull lets a key stand with no value, which the parser takes as not given.
func orNull(s *schema) *schema {
	switch {
	case s.Enum != nil:
		s.Enum = append(s.Enum, nil)
	case s.Type != nil:
		s.Type = append(s.Type, "null")
	case s.AnyOf != nil:
		s.AnyOf = append(s.AnyOf, ofType("null"))
	case s.Ref != "":
		return &schema{AnyOf: []*schema{s, ofType("null")}}
	}
	return s
}

type schemaGenerator struct {
	t           *testing.T
	definitions map[string]*schema
	// comments has each package's comments by "Type.Field".
	comments map[string]map[string]string
}

func generateSchema(t *testing.T) *schema {
	g := schemaGenerator{t, map[string]*schema{}, map[string]map[string]string{}}
	root := g.object(reflect.TypeFor[Written]())
	root.Schema = "http://json-schema.org/draft-07/schema#"
	root.Title = "Slipway cluster file"
	root.Description = "Generated from Slipway's Go types. The embedded configurations are described in the words of " +
		"the Kubernetes Authors (Apache-2.0). slipway validate checks more than a schema can."
	root.Definitions = g.definitions
	return root
}

func (g schemaGenerator) special(t reflect.Type) *schema {
	const ip = `^(\d{1,3}(\.\d{1,3}){3}|[\da-fA-F]*:[\da-fA-F:.]+)`
	const hostName = `^[\da-zA-Z.-]*[a-zA-Z][\da-zA-Z.-]*$`
	switch t {
	case reflect.TypeFor[release.Version]():
		return matching(`^[vV]?\d+\.\d+\.\d+$`, "string")
	case reflect.TypeFor[netip.Prefix]():
		return matching(ip+`/\d{1,3}$`, "string")
	case reflect.TypeFor[netip.Addr]():
		return matching(ip+"$", "string")
	case reflect.TypeFor[networking.Addresses]():
		return &schema{AnyOf: []*schema{matching(ip+"$", "string"), matching(hostName, "string"), listOf(matching(ip+"$", "string"))}}
	case reflect.TypeFor[Mode]():
		return matching(`^(0o|0*)[0-7]{1,3}$`, "string", "integer")
	case reflect.TypeFor[lifetime.Duration]():
		return matching(lifetime.Syntax, "string")
	case reflect.TypeFor[int]():
		return &schema{Type: []string{"integer", "string"}, Pattern: `^\d+$`, Minimum: 1, Maximum: 65535}
	case reflect.TypeFor[networking.PrefixLength]():
		return &schema{Type: []string{"integer"}, Minimum: 1, Maximum: 128}
	case reflect.TypeFor[Manifest](), reflect.TypeFor[Values]():
		return ofType("string", "object")
	case reflect.TypeFor[validate.Count]():
		return &schema{Type: []string{"integer"}, Minimum: 1, Maximum: MaxNodes}
	case reflect.TypeFor[Args]():
		return &schema{Type: []string{"object"}, Additional: &schema{AnyOf: []*schema{orNull(anyScalar()), listOf(anyScalar())}}}
	case reflect.TypeFor[intstr.IntOrString]():
		return &schema{Type: []string{"integer", "string"}, Pattern: `^([1-9]\d*|(100|[1-9]\d?) ?%)$`, Minimum: 1}
	case reflect.TypeFor[[]nodemeta.Taint]():
		field, _ := t.Elem().FieldByName("Effect")
		effect := ":(" + strings.ReplaceAll(field.Tag.Get("enum"), ",", "|") + ")"
		return listOf(&schema{AnyOf: []*schema{matching("^[^:]+("+effect+"-?|-)$", "string"), g.of(t.Elem())}})
	case reflect.TypeFor[Jumps]():
		hop := &schema{AnyOf: []*schema{ofType("string"), g.of(t.Elem())}}
		return &schema{AnyOf: []*schema{hop, listOf(hop)}}
	case reflect.TypeFor[Value](), reflect.TypeFor[Patch]():
		return &schema{AnyOf: []*schema{anyScalar(), g.of(reflect.TypeFor[Secret]())}}
	case reflect.TypeFor[runtime.RawExtension]():
		return &schema{}
	case reflect.TypeFor[logsv1.TimeOrMetaDuration]():
		return ofType("string", "integer")
	}
	if want, ok := upstream.TextTypes[t]; ok {
		if t.Name() == "Duration" {
			zero := &schema{Enum: []any{0, "0"}}
			return &schema{AnyOf: []*schema{matching(`^[-+]?([\d.]+(ns|us|µs|ms|s|m|h))+$`, "string"), zero}}
		}
		return &schema{Type: []string{"string", "number"}, Title: want}
	}
	return nil
}

func (g schemaGenerator) of(t reflect.Type) *schema {
	t = yamltree.Indirect(t)
	if s := g.special(t); s != nil {
		return s
	}
	switch t.Kind() {
	case reflect.Struct:
		name := strings.ReplaceAll(strings.TrimPrefix(t.PkgPath(), "k8s.io/"), "/", ".") + "." + t.Name()
		if strings.HasPrefix(t.PkgPath(), reflect.TypeFor[Cluster]().PkgPath()) {
			name = t.Name()
		}
		if _, ok := g.definitions[name]; !ok {
			g.definitions[name] = nil // SSH contains itself
			g.definitions[name] = g.object(t)
		}
		return &schema{Ref: "#/definitions/" + name}
	case reflect.Slice:
		return listOf(g.of(t.Elem()))
	case reflect.Map:
		return &schema{Type: []string{"object"}, Additional: orNull(g.of(t.Elem()))}
	case reflect.String:
		return anyScalar()
	case reflect.Bool:
		return ofType("boolean")
	case reflect.Float32, reflect.Float64:
		return ofType("number")
	case reflect.Int32, reflect.Int64, reflect.Uint32, reflect.Uint64:
		return ofType("integer")
	}
	g.t.Fatalf("the schema has no form for %v", t)
	return nil
}

func (g schemaGenerator) object(t reflect.Type) *schema {
	s := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Additional: false}
	for _, f := range yamltree.FieldsOf(t) {
		property := g.of(cmp.Or(upstream.EmbeddedType(f), f.Type))
		if f.Owner == reflect.TypeFor[StaticPod]() && f.Key == "env" {
			property = g.of(reflect.TypeFor[map[string]string]())
		}
		if isCommand(f) {
			property = &schema{AnyOf: []*schema{anyScalar(), property}}
		}
		if f.Type == reflect.TypeFor[*security.Authentication]() || f.Type == reflect.TypeFor[*security.AuditPolicy]() || f.Type == reflect.TypeFor[Chart]() {
			property = &schema{AnyOf: []*schema{ofType("string"), property}}
		}
		if upstream.EmbeddedType(f) != nil || f.Key == "extends" {
			property = &schema{AnyOf: []*schema{ofType("string"), property}}
		}
		if f.Enum != nil {
			choices := &schema{}
			for _, choice := range f.Enum {
				choices.Enum = append(choices.Enum, choice)
			}
			if f.Type.Kind() == reflect.Slice {
				property.Items = choices
			} else {
				property = choices
			}
		}
		if f.Required {
			s.Required = append(s.Required, f.Key)
		} else {
			property = orNull(property)
		}
		property.Description = g.describe(f)
		s.Properties[f.Key] = property

		if f.Type == reflect.TypeFor[runtime.RawExtension]() {
			for _, plugin := range slices.Sorted(maps.Keys(upstream.PluginArgs)) {
				s.AllOf = append(s.AllOf, &schema{
					If:   &schema{Required: []string{"name"}, Properties: map[string]*schema{"name": {Enum: []any{plugin}}}},
					Then: &schema{Properties: map[string]*schema{f.Key: orNull(g.of(upstream.PluginArgs[plugin]))}},
				})
			}
		}
	}
	switch t {
	case reflect.TypeFor[Written]():
		s.Patterns = map[string]*schema{"^x-": {}}
		// What is required may come from elsewhere.
		s.AnyOf, s.Required = []*schema{{Required: s.Required}}, nil
		for _, f := range yamltree.FieldsOf(reflect.TypeFor[Includes]()) {
			s.AnyOf = append(s.AnyOf, &schema{Required: []string{f.Key}})
		}
		delete(s.Properties, "maintenance")
	case reflect.TypeFor[nodemeta.Taint]():
		s.AnyOf = []*schema{{Required: []string{"effect"}}, {Properties: map[string]*schema{"key": matching("-$", "string")}}}
	case reflect.TypeFor[Secret]():
		s.MinProperties, s.MaxProperties = 1, 1
	}
	return s
}

// describe returns a field's comment without upstream's markers for code generators.
func (g schemaGenerator) describe(f yamltree.Field) string {
	pkg := f.Owner.PkgPath()
	if g.comments[pkg] == nil {
		g.comments[pkg] = g.readComments(pkg)
	}
	var words []string
	for line := range strings.Lines(g.comments[pkg][f.Owner.Name()+"."+f.Name]) {
		if !strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "TODO") {
			words = append(words, strings.Fields(line)...)
		}
	}
	if len(words) == 0 && !strings.HasPrefix(pkg, "k8s.io/") {
		g.t.Errorf("%s.%s needs a comment to describe it in the schema", f.Owner.Name(), f.Name)
	}
	return strings.Join(words, " ")
}

func (g schemaGenerator) readComments(pkg string) map[string]string {
	files, err := exec.CommandContext(g.t.Context(), "go", "list", "-find", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, pkg).Output()
	if err != nil {
		g.t.Fatalf("go list %s: %v", pkg, err)
	}
	comments := map[string]string{}
	for name := range strings.Lines(string(files)) {
		name = strings.TrimSpace(name)
		if strings.HasPrefix(pkg, "k8s.io/") && !strings.HasPrefix(path.Base(name), "types") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			g.t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			declared, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if structure, ok := declared.Type.(*ast.StructType); ok {
				for _, f := range structure.Fields.List {
					for _, fieldName := range f.Names {
						comments[declared.Name.Name+"."+fieldName.Name] = f.Doc.Text()
					}
				}
			}
		}
	}
	return comments
}
