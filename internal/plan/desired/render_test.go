package desired

import (
	"reflect"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
)

// A field that sameInput overlooked would leave hosts with a stale rendering.
func TestEveryFieldTellsInputsApart(t *testing.T) {
	var blank, input component.Host
	var vary func(path string, v reflect.Value)
	vary = func(path string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			if path == "Host.Node" {
				vary("Host.Node.Name", v.FieldByName("Name"))
				return
			}
			for field, value := range v.Fields() {
				vary(path+"."+field.Name, value)
			}
			return
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		case reflect.Map:
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.Set(reflect.ValueOf(1).Convert(v.Type()))
		}
		if sameInput(&blank, &input) {
			t.Errorf("sameInput in render.go must compare %s", path)
		}
		v.SetZero()
	}
	vary("Host", reflect.ValueOf(&input).Elem())
	if !sameInput(&blank, &input) {
		t.Error("equal inputs differ")
	}
}
