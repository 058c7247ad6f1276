package spec

import (
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Schema tells the decoder what the Go types of a file do not say. All its functions are required.
type Schema struct {
	// ReadType fills *out if its type is written in a form of its own, and reports whether it is.
	ReadType func(e *element, out any) bool
	// ReadField is like ReadType, for a field whose tags give it such a form. It is asked first.
	ReadField func(e *element, f Field, out any) bool
	// Embedded returns the type of the other program's document that a field holds, or nil.
	Embedded func(Field) reflect.Type
	// Opaque lists the types whose keys are never suggested as the home of a misplaced key.
	Opaque []reflect.Type
}

// Decode fills the value that out points to. What does not fit is reported and left zero. Lists
// keep their length, so that later checks can pair their items with elements.
func (e *element) Decode(out any) {
	if e.tree.schema.ReadType(e, out) {
		return
	}
	switch out := out.(type) {
	case *bool:
		*out = e.ReadBool()
	case **bool:
		*out = new(e.ReadBool())
	case **string:
		*out = new(e.ReadText())
	default:
		decodeByKind(e, reflect.ValueOf(out).Elem())
	}
}

func decodeByKind(e *element, out reflect.Value) {
	switch out.Kind() {
	case reflect.Struct:
		e.DecodeStruct(out.Addr().Interface())
	case reflect.Slice:
		if !e.expect(yaml.SequenceNode, "a list") {
			return
		}
		out.Set(reflect.MakeSlice(out.Type(), len(e.children), len(e.children)))
		for i, item := range e.children {
			if !item.given() || item.is(yaml.ScalarNode) && item.text() == "" {
				item.fail("the item is empty")
			}
			item.Decode(out.Index(i).Addr().Interface())
		}
	case reflect.Map:
		if !e.expect(yaml.MappingNode, "a mapping") || len(e.children) == 0 {
			return
		}
		out.Set(reflect.MakeMapWithSize(out.Type(), len(e.children)))
		for _, child := range e.children {
			value := reflect.New(out.Type().Elem())
			if child.given() {
				child.Decode(value.Interface())
			}
			out.SetMapIndex(reflect.ValueOf(child.name()), value.Elem())
		}
	default:
		out.SetString(e.ReadText())
	}
}

// DecodeStruct fills the struct that out points to from a mapping. It does not ask the schema about
// the struct's own type, so Schema.ReadType can call it.
func (e *element) DecodeStruct(out any) {
	if !e.expect(yaml.MappingNode, "a mapping") {
		return
	}
	value := reflect.ValueOf(out).Elem()
	e.EachField(value.Type(), func(f Field, child *element) {
		target := value.FieldByIndex(f.Index).Addr().Interface()
		if !child.given() || e.tree.schema.ReadField(child, f, target) {
			return
		}
		child.Decode(target)
		if f.Enum != nil {
			for _, choice := range child.oneOrMany() {
				choice.CheckChoice(f.Enum)
			}
		}
	})
	for _, f := range fieldsOf(value.Type()) {
		if f.Required {
			checkRequired(e.get(f.Key), f)
		}
	}
}

func checkRequired(e *element, f Field) {
	switch {
	case e.text() != "", e.is(yaml.SequenceNode), e.is(yaml.MappingNode):
	case f.Enum != nil:
		e.fail("is required; use %s", orList(f.Enum))
	default:
		e.fail("is required")
	}
}
