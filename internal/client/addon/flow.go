package addon

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// These are shown in place of a secret, and of a secret that has changed.
const (
	hidden    = "(secret)"
	hiddenNew = "(secret, new)"
)

// shortestSecret keeps a value such as "1" from blanking out unrelated words of an error.
const shortestSecret = 4

// piece is a key, or a line of a value, at its path in a kind of object. Paths leave out the
// names of objects and the positions in lists, which a secret or the API can change.
type piece struct {
	path, text string
	isKey      bool
}

// spot is where pieces stand.
func (p piece) spot() piece { return piece{path: p.path, isKey: p.isKey} }

// flow knows where secret values end up in a chart's objects, whatever functions they went through.
// Its zero value hides nothing.
type flow struct {
	// public has the pieces that were made without the secrets, and reached the spots that have any other.
	public, reached map[piece]bool
	// derived has the text of the values that only the secrets made.
	derived []string
	// words are the parts of objects' names that only the secrets made.
	words []string
}

// newFlow compares objects that were rendered with the secrets, and others that were rendered with stand-ins.
func newFlow(withSecrets, withStandIns []object) flow {
	f := flow{public: piecesOf(withStandIns...), reached: map[piece]bool{}}
	// Names are masked word by word. A hook's often has the release's revision, which the stand-ins' rendering lacks.
	names := map[string]bool{}
	for _, o := range withSecrets {
		names[o.GetName()] = true
	}
	for p := range piecesOf(withSecrets...) {
		if f.public[p] {
			continue
		}
		f.reached[p.spot()] = true
		if text := strings.TrimSpace(p.text); !p.isKey && len(text) >= shortestSecret && !names[text] {
			quoted := strconv.Quote(text)
			f.derived = append(f.derived, text, quoted[1:len(quoted)-1])
		}
	}
	// The longest come first, so that replacing them leaves no part of one behind.
	slices.SortFunc(f.derived, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return f
}

// show returns an object as YAML, without its secrets. It marks those that its former self, which may be nil, lacks.
// The object may be a live one, so a spot that a secret reaches shows only what is known to be public.
func (f flow) show(o, former object) string {
	var before map[piece]bool
	if former != nil {
		before = piecesOf(former)
	}
	return toYAML(replacePieces(withoutSecretData(o, former).Object, o.GetKind(), func(p piece) string {
		switch {
		case !f.reached[p.spot()], f.public[p], slices.Contains([]string{"", hidden, hiddenNew}, p.text):
			return p.text
		case former != nil && !before[p] && !p.isKey:
			return hiddenNew
		}
		return hidden
	}))
}

// conceal hides the derived values that an error of the API or of Helm quotes.
func (f flow) conceal(err error) error { return concealedError{err, f.hide(err.Error())} }

// hide replaces the derived values in a text.
func (f flow) hide(text string) string {
	for _, value := range f.derived {
		text = strings.ReplaceAll(text, value, hidden)
	}
	return f.hideWords(text, shortestSecret)
}

type concealedError struct {
	error
	text string
}

func (e concealedError) Error() string { return e.text }
func (e concealedError) Unwrap() error { return e.error }

func piecesOf(objects ...object) map[piece]bool {
	found := map[piece]bool{}
	for _, o := range objects {
		replacePieces(o.Object, o.GetKind(), func(p piece) string {
			found[p] = true
			return p.text
		})
	}
	return found
}

// replacePieces returns a copy of a value with other text for its pieces. A key that is replaced takes its value with it.
func replacePieces(value any, path string, replace func(piece) string) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if other := replace(piece{path, key, true}); other != key {
				fields[other] = other
			} else {
				fields[key] = replacePieces(field, path+"/"+key, replace)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = replacePieces(item, path, replace)
		}
		return items
	case string:
		lines := strings.Split(value, "\n")
		for i, line := range lines {
			lines[i] = replace(piece{path: path, text: line})
		}
		return strings.Join(lines, "\n")
	}
	text, _ := json.Marshal(value) // it was decoded from JSON
	if other := replace(piece{path: path, text: string(text)}); other != string(text) {
		return other
	}
	return value
}
