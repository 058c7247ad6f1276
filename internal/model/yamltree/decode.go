package yamltree

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Schema tells the decoder what the Go types of a file do not say. All its functions are required.
type Schema struct {
	// ReadType fills *out if its type is written in a form of its own, and reports whether it is.
	ReadType func(e *Element, out any) bool
	// ReadField is like ReadType, for a field whose tags give it such a form. It is asked first.
	ReadField func(e *Element, f Field, out any) bool
	// Embedded returns the type of the other program's document that a field holds, or nil.
	Embedded func(Field) reflect.Type
	// Opaque lists the types whose keys are never suggested as the home of a misplaced key.
	Opaque []reflect.Type
}

// Field is a key of a mapping, as the tags of a Go struct describe it. The tag json names the key,
// required marks a key that must be given, and enum lists its values.
type Field struct {
	reflect.StructField
	Key string
	// Owner is the struct that declares the field, which may be an embedded one.
	Owner    reflect.Type
	Required bool
	Enum     []string
}

var fieldCache sync.Map // reflect.Type to []Field

// FieldsOf lists the keys of a struct, with those of the structs that it embeds.
func FieldsOf(t reflect.Type) []Field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]Field)
	}
	var fields []Field
	for f := range t.Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && key == "" && f.Type.Kind() == reflect.Struct:
			for _, inner := range FieldsOf(f.Type) {
				inner.Index = slices.Concat(f.Index, inner.Index)
				fields = append(fields, inner)
			}
		case f.IsExported() && key != "" && key != "-":
			next := Field{StructField: f, Key: key, Owner: t, Required: f.Tag.Get("required") == "true"}
			if enum := f.Tag.Get("enum"); enum != "" {
				next.Enum = strings.Split(enum, ",")
			}
			fields = append(fields, next)
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// EachField calls visit for each key of a mapping that the struct t has, and reports the other keys.
func (e *Element) EachField(t reflect.Type, visit func(Field, *Element)) {
	e.Type = t
	fields := FieldsOf(t)
next:
	for _, child := range e.Keys() {
		for i := range fields {
			if fields[i].Key == child.Name() {
				visit(fields[i], child)
				continue next
			}
		}
		unknownKey(child)
	}
}

// Indirect returns the type that t points to, or t if it is no pointer.
func Indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Decode fills the value that target points to. What does not fit is reported and left zero. Lists
// keep their length, so that later checks can pair their items with elements.
func (e *Element) Decode(target any) {
	if e.tree.schema.ReadType(e, target) {
		return
	}
	switch out := reflect.ValueOf(target).Elem(); out.Kind() {
	case reflect.Bool:
		out.SetBool(e.ReadBool())
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		e.Decode(out.Interface())
	case reflect.Struct:
		e.DecodeStruct(target)
	case reflect.Slice:
		if !e.Expect(yaml.SequenceNode, "a list") {
			return
		}
		out.Set(reflect.MakeSlice(out.Type(), len(e.Children), len(e.Children)))
		for i, item := range e.Children {
			if !item.Given() || item.Is(yaml.ScalarNode) && item.Text() == "" {
				item.Fail("the item is empty")
			}
			item.Decode(out.Index(i).Addr().Interface())
		}
	case reflect.Map:
		if !e.Expect(yaml.MappingNode, "a mapping") || len(e.Children) == 0 {
			return
		}
		out.Set(reflect.MakeMapWithSize(out.Type(), len(e.Children)))
		for _, child := range e.Children {
			value := reflect.New(out.Type().Elem())
			if child.Given() {
				child.Decode(value.Interface())
			}
			out.SetMapIndex(reflect.ValueOf(child.Name()), value.Elem())
		}
	default:
		out.SetString(e.ReadText())
	}
}

// Require reports that a mapping lacks a key of the struct t, for a key that only some files need.
func (e *Element) Require(t reflect.Type, key string) {
	for _, f := range FieldsOf(t) {
		if f.Key == key {
			checkRequired(e.Get(key), f)
		}
	}
}

// DecodeStruct fills the struct that out points to from a mapping. It does not ask the schema about
// the struct's own type, so Schema.ReadType can call it.
func (e *Element) DecodeStruct(out any) {
	if !e.Expect(yaml.MappingNode, "a mapping") {
		return
	}
	value := reflect.ValueOf(out).Elem()
	e.EachField(value.Type(), func(f Field, child *Element) {
		target := value.FieldByIndex(f.Index).Addr().Interface()
		if !child.Given() || e.tree.schema.ReadField(child, f, target) {
			return
		}
		child.Decode(target)
		if f.Enum != nil {
			for _, choice := range child.OneOrMany() {
				choice.CheckChoice(f.Enum)
			}
		}
	})
	for _, f := range FieldsOf(value.Type()) {
		if f.Required {
			checkRequired(e.Get(f.Key), f)
		}
	}
}

func checkRequired(e *Element, f Field) {
	switch {
	case e.Text() != "", e.Is(yaml.SequenceNode), e.Is(yaml.MappingNode):
	case f.Enum != nil:
		e.Fail("is required; use %s", OrList(f.Enum))
	default:
		e.Fail("is required")
	}
}
