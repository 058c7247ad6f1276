package yamltree

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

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
