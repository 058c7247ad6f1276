package spec

import (
	"reflect"
	"strings"
	"sync"
)

// field is a key of a mapping, as the tags of a Go struct describe it.
type field struct {
	key string
	// owner is the struct that declares it, which may be an embedded one.
	owner    reflect.Type
	goField  reflect.StructField
	required bool
	enum     []string
	command  bool
	// typ is the type that the value must fit. For an embedded configuration
	// that is upstream's type, and upstream is set.
	typ      reflect.Type
	upstream bool
}

var fieldCache sync.Map // reflect.Type to []field

// fieldsOf lists the keys of a struct, with those of the structs that it embeds.
func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for f := range t.Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && key == "" && f.Type.Kind() == reflect.Struct:
			for _, inner := range fieldsOf(f.Type) {
				inner.goField.Index = append([]int{f.Index[0]}, inner.goField.Index...)
				fields = append(fields, inner)
			}
		case f.IsExported() && key != "" && key != "-":
			next := field{key: key, owner: t, goField: f, typ: f.Type, required: f.Tag.Get("required") == "true"}
			next.command = f.Tag.Get("command") == "true"
			if enum := f.Tag.Get("enum"); enum != "" {
				next.enum = strings.Split(enum, ",")
			}
			if kind := f.Tag.Get("config"); kind != "" {
				next.typ, next.upstream = configTypes[kind], true
			}
			fields = append(fields, next)
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// eachField calls visit for each key of e that the struct t has, and reports the others.
func eachField(e *element, t reflect.Type, visit func(field, *element)) {
	e.typ = t
	fields := fieldsOf(t)
next:
	for _, child := range e.keys() {
		for i := range fields {
			if fields[i].key == child.name() {
				visit(fields[i], child)
				continue next
			}
		}
		unknownKey(child)
	}
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
