package output

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestEndlessOutputTakesBoundedMemory(t *testing.T) {
	var head Head
	var tail Tail
	for i := range 200_000 {
		if _, err := fmt.Fprintf(io.MultiWriter(&head, &tail), "line %d\n", i); err != nil {
			t.Fatal(err)
		}
	}
	if held := max(cap(head.data), cap(tail.data)); held > 4*Limit {
		t.Errorf("it holds %d bytes", held)
	}
	if text := head.String(); !strings.HasPrefix(text, "line 0\nline 1\n") {
		t.Errorf("the head begins with %.20q", text)
	}
	if got := tail.Lines(2); !slices.Equal(got, []string{"line 199998", "line 199999"}) {
		t.Errorf("the tail is %q", got)
	}
}

func TestATailHasNoHalfLine(t *testing.T) {
	for text, want := range map[string][]string{
		"first\nlast\n":                         {"first", "last"},
		strings.Repeat("x", Limit) + "\nlast\n": {"last"},
	} {
		var tail Tail
		fmt.Fprint(&tail, text)
		if got := tail.Lines(5); !slices.Equal(got, want) {
			t.Errorf("got %.20q, want %q", got, want)
		}
	}
}
