package redact

import (
	"encoding/json"
	"fmt"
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

func TestASecretIsFoundEncodedAndWithoutItsLabel(t *testing.T) {
	secrets := New("p@ss/word", "user = \"shop\"\npassword = \"hunter2\"\nauth = none\nAuthorization: Bearer t0k/en\ntoken = true\n")
	secrets.Add("# basic authentication for the webhook\n")
	for text, want := range map[string]string{
		"--authentication-config":       "--authentication-config",
		"--url=db?p=p%40ss%2Fword&a":    "--url=db?p=(secret)&a",
		"cEBzcy93b3Jk":                  Mask,
		"clipped p%40ss%...":            "clipped (secret)",
		"bad login hunter2, t0k%2Fen":   "bad login (secret), (secret)",
		"shop has none, true or Bearer": "shop has none, true or Bearer",
	} {
		if got := secrets.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestTheLongestSecretIsMasked(t *testing.T) {
	secrets := New("abcd", "abcdefgh", "abcdxy", "wxyz...!")
	for text, want := range map[string]string{
		"abcdefgh abcdefg abcdxyabcd": "(secret) (secret)efg (secret)(secret)",
		"abcdef... abc... abcdxy...":  "(secret) abc... (secret)...",
		"wxyz...! wxyz...? wxyz":      "(secret) (secret)? wxyz",
	} {
		if got := secrets.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func BenchmarkASecretForEachOf5000Hosts(b *testing.B) {
	var values []string
	for i := range 5000 {
		values = append(values, fmt.Sprintf("password = \"%x/%[1]d\"", uint64(i+1)*0x9e3779b97f4a7c15))
	}
	line := strings.Repeat("the kubelet of w1 has no password yet ", 3)
	b.Run("build", func(b *testing.B) {
		for b.Loop() {
			New(values...).Text(line)
		}
	})
	b.Run("use", func(b *testing.B) {
		secrets := New(values...)
		secrets.Text(line)
		for b.Loop() {
			secrets.Text(line)
		}
	})
}
