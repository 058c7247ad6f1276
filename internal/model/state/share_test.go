package state

import (
	"reflect"
	"testing"
	"time"
)

func TestSharingChangesNoFact(t *testing.T) {
	facts := func(digest string) *Host {
		h := NewHost(time.Time{}, System{})
		h.Dirs["/same"], h.Files["/same"], h.Files["/differs"], h.Files["/"+digest] = true, File{Digest: "0"}, File{Digest: digest}, File{}
		return h
	}
	h, like := facts("1"), facts("2")
	h.Share(like)
	h.Clone().Dirs["/new"] = true
	if !reflect.DeepEqual(h, facts("1")) || !reflect.DeepEqual(like, facts("2")) {
		t.Errorf("got %+v and %+v", h, like)
	}
	if reflect.ValueOf(h.Dirs).Pointer() != reflect.ValueOf(like.Dirs).Pointer() {
		t.Error("equal maps are kept twice")
	}
}
