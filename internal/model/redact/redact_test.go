package redact

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

func TestASecretCountsFromWhenItIsAdded(t *testing.T) {
	var secrets Secrets
	if got := secrets.Text("a hunter2"); got != "a hunter2" {
		t.Errorf("an empty set made it %q", got)
	}
	secrets.Add("hunter2")
	if got := secrets.Text("a hunter2"); got != "a (secret)" {
		t.Errorf("got %q", got)
	}
}

func TestMaskingTwiceChangesNothing(t *testing.T) {
	secrets := New("secret")
	if got := secrets.Text(secrets.Text("a secret")); got != "a (secret)" {
		t.Errorf("got %q", got)
	}
}

func TestEveryKindOfEventIsMasked(t *testing.T) {
	for _, kind := range []event.Kind{event.Started, event.Waiting, event.Done, event.Failed, event.Notice} {
		var got event.Event
		New("hunter2", "done").Events(func(e event.Event) { got = e })(event.Event{Kind: kind, Message: "hunter2", Remedy: "hunter2"})
		if got.Kind != kind || got.Message != Mask || got.Remedy != Mask {
			t.Errorf("a %s event became %+v", kind, got)
		}
	}
}

func TestJSONStaysValid(t *testing.T) {
	secrets := New("pa\"ss<w>\x01", "1234", "true", "done", "message", `a","b`)
	for document, want := range map[string]string{
		`{"a": "x pa\"ss<w>\u0001 <y>"}`:         `{"a": "x (secret) <y>"}`,
		`["pa\u0022ss\u003cw>\u0001", "\u003c"]`: `["(secret)", "\u003c"]`,
		`{"a": "said \"pa\\\"ss<w>\\x01\""}`:     `{"a": "said \"(secret)\""}`,
		`{"a": 1234, "b": true, "c": "1234"}`:    `{"a": 1234, "b": true, "c": "(secret)"}`,
		`{"kind":"done","message":"done"}`:       `{"kind":"done","message":"(secret)"}`,
		`{"kind": {"a": ["done"]}}`:              `{"kind": {"a": ["(secret)"]}}`,
		`["a","b"]`:                              `["a","b"]`,
	} {
		if got := secrets.JSON(document); got != want || !json.Valid([]byte(got)) {
			t.Errorf("%s became %s, want %s", document, got, want)
		}
	}
	if got := secrets.JSON("not JSON: 1234"); got != "not JSON: (secret)" {
		t.Errorf("got %q", got)
	}
}

func TestASecretIsFoundWhereverTheWritesAreSplit(t *testing.T) {
	const text = "a hunter2\nb hunter2"
	for at := range len(text) {
		var out strings.Builder
		w := NewWriter(&out, New("hunter2").Text)
		for _, part := range []string{text[:at], text[at:]} {
			if n, err := io.WriteString(w, part); n != len(part) || err != nil {
				t.Fatal(n, err)
			}
		}
		if out.String() != "a (secret)\n" {
			t.Errorf("split at %d: the finished lines are %q", at, &out)
		}
		if err := w.Flush(); err != nil || out.String() != "a (secret)\nb (secret)" {
			t.Errorf("split at %d: got %q, %v", at, &out, err)
		}
	}
}
