package redact

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

const jsonString = `"(?:[^"\\]|\\.)*"`

// stringOrField matches a string. If that is a key, it also matches the colon, and the value if that is a string.
var stringOrField = regexp.MustCompile(`(` + jsonString + `)(?:(\s*:\s*)(` + jsonString + `)?)?`)

// identifiers are the fields that scripts act on, and that hold no free text. They are not masked, so that
// a secret script with the line "done" does not turn an event's kind into a mask.
var identifiers = []string{"cluster", "code", "file", "impact", "kind", "node", "result", "role", "severity", "time"}

// JSON masks the strings in a JSON document, however they are escaped, and leaves it valid. Keys, numbers
// and layout stay as they are. Anything that is not JSON is masked as text.
func (s *Secrets) JSON(document string) string {
	switch {
	case s.empty():
		return document
	case !json.Valid([]byte(document)):
		return s.Text(document)
	}
	return stringOrField.ReplaceAllStringFunc(document, func(match string) string {
		parts := stringOrField.FindStringSubmatch(match)
		first, colon, value := parts[1], parts[2], parts[3]
		switch {
		case colon == "":
			return s.quoted(first)
		case value == "", slices.Contains(identifiers, strings.Trim(first, `"`)):
			return match
		}
		return first + colon + s.quoted(value)
	})
}

// quoted masks one JSON string. One without a secret keeps its exact bytes.
func (s *Secrets) quoted(literal string) string {
	var text string
	_ = json.Unmarshal([]byte(literal), &text) // it is part of a valid document
	masked := s.Text(text)
	if masked == text {
		return literal
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(masked) // text always encodes
	return strings.TrimSuffix(encoded.String(), "\n")
}
