package upstream

import (
	"reflect"
	"slices"
	"testing"

	"github.com/containerd/containerd/api/types/runc/options"
)

func TestRuncsOptionsAreUpstreams(t *testing.T) {
	var upstream []string
	for field := range reflect.TypeFor[options.Options]().Fields() {
		if field.IsExported() {
			upstream = append(upstream, field.Name)
		}
	}
	slices.Sort(upstream)
	if !slices.Equal(runcOptions, upstream) {
		t.Errorf("the options are %q, and upstream's are %q", runcOptions, upstream)
	}
}
