package yamltree

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// MergeJSON merges objects deeply. Anything else in over replaces what is in base.
func MergeJSON(base, over json.RawMessage) json.RawMessage {
	if over == nil {
		return slices.Clone(base)
	}
	var merged, top map[string]json.RawMessage
	if json.Unmarshal(base, &merged) != nil || merged == nil || json.Unmarshal(over, &top) != nil {
		return slices.Clone(over)
	}
	for key, v := range top {
		merged[key] = MergeJSON(merged[key], v)
	}
	return ToJSON(merged)
}

// ToJSON encodes, with sorted keys, a value whose type always has a JSON form.
func ToJSON(v any) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// ReadJSON returns a value of any shape as JSON. It is for values that no Go type describes.
func (e *Element) ReadJSON() json.RawMessage {
	switch {
	case !e.Given():
		return ToJSON(nil)
	case e.Is(yaml.MappingNode):
		object := map[string]json.RawMessage{}
		for _, child := range e.Children {
			object[child.Name()] = child.ReadJSON()
		}
		return ToJSON(object)
	case e.Is(yaml.SequenceNode):
		items := make([]json.RawMessage, len(e.Children))
		for i, item := range e.Children {
			items[i] = item.ReadJSON()
		}
		return ToJSON(items)
	case e.node.Tag == tagBool:
		return ToJSON(e.ReadBool())
	case e.node.Tag == tagInt:
		return ToJSON(e.ReadInt(math.MinInt64, math.MaxInt64))
	case e.node.Tag == tagFloat:
		return ToJSON(e.ReadFloat())
	}
	return ToJSON(e.ReadText())
}

// jsonReader builds a YAML syntax tree from valid JSON. The YAML library
// refuses some JSON, such as surrogate pairs and a leading tab.
type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	// offset, line and column are where the latest token starts.
	offset, line, column int
}

func readJSON(text []byte) (*yaml.Node, error) {
	r := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1, column: 1}
	r.decoder.UseNumber()
	return r.node()
}

func (r *jsonReader) node() (*yaml.Node, error) {
	r.seekToken()
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: tagNull, Line: r.line, Column: r.column}
	token, err := r.token()
	switch token := token.(type) {
	case string:
		n.Tag, n.Value, n.Style = tagString, token, yaml.DoubleQuotedStyle
	case bool:
		n.Tag, n.Value = tagBool, strconv.FormatBool(token)
	case json.Number:
		n.Tag, n.Value = tagInt, token.String()
		if strings.ContainsAny(n.Value, ".eE") {
			n.Tag = tagFloat
		}
	case json.Delim:
		n.Kind, n.Tag = yaml.SequenceNode, tagList
		if token == '{' {
			n.Kind, n.Tag = yaml.MappingNode, tagMap
		}
		for r.decoder.More() {
			child, err := r.node()
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = r.token()
	}
	return n, err
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, Abort(r.line, r.column, "not valid JSON: %v", err)
	}
	return token, nil
}

// seekToken moves the position on to where the next token starts.
func (r *jsonReader) seekToken() {
	start := len(r.text) - len(bytes.TrimLeft(r.text[r.decoder.InputOffset():], " \t\r\n,:"))
	for _, b := range r.text[r.offset:start] {
		if b == '\n' {
			r.line, r.column = r.line+1, 1
		} else if utf8.RuneStart(b) {
			r.column++
		}
	}
	r.offset = start
}
