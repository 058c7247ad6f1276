package yamltree

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/charset"
)

// MaxFileSize is the most bytes that a file may have.
const MaxFileSize = 8 << 20

// MaxDepth is how many levels deep a file may nest.
const MaxDepth = 64

// MaxValues is the most values that a file may have once its aliases are expanded.
const MaxValues = 1_000_000

// maxText is the most bytes of text that a file may have once its aliases are expanded.
const maxText = 4 * MaxFileSize

const (
	adviceGroups = "; share settings through groups"
	tooDeep      = "the file nests more than 64 levels deep"
	tooLarge     = "the file, with its aliases expanded, is over 1,000,000 values or 32 MiB" + adviceGroups
)

// ReadText returns a file as UTF-8 without a byte-order mark. The error is Problems.
func ReadText(data []byte) ([]byte, error) {
	if len(data) > MaxFileSize {
		return nil, Abort(1, 1, "the file is larger than %d MiB", MaxFileSize>>20)
	}
	text := charset.Decode(data)
	return text, checkEncoding(text)
}

// ReadDocuments returns the YAML or JSON documents that are not empty. Together they keep to this
// package's limits, so their aliases are safe to expand. The error is Problems.
func ReadDocuments(text []byte) ([]*yaml.Node, error) {
	// A syntax tree takes a hundred times the space of dense text, so estimate it first.
	values := 0
	for _, separator := range []string{",", "[", "{", "- ", "-\n", "-\r", ": ", ":\n", ":\r"} {
		values += bytes.Count(text, []byte(separator))
	}
	if values > MaxValues {
		return nil, Abort(1, 1, tooLarge)
	}

	documents, err := readSyntax(text)
	if err != nil {
		return nil, err
	}
	if err := measureAll(documents); err != nil {
		return nil, err
	}
	return documents, nil
}

// ReadOne turns bytes into the one YAML or JSON document that they hold. ifEmpty is the message for none. The error is Problems.
func ReadOne(data []byte, ifEmpty string) (*yaml.Node, error) {
	text, err := ReadText(data)
	if err != nil {
		return nil, err
	}
	documents, err := ReadDocuments(text)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, Abort(1, 1, "%s", ifEmpty)
	case len(documents) > 1:
		return nil, Abort(documents[1].Line, documents[1].Column, "a second document starts here; the file may hold only one")
	}
	return documents[0], nil
}

// CheckExpansion applies this package's limits on aliases to documents that another parser will read.
func CheckExpansion(documents []*yaml.Node) error {
	if problems, ok := errors.AsType[Problems](measureAll(documents)); ok {
		return errors.New(strings.TrimSuffix(problems[0].Message, adviceGroups))
	}
	return nil
}

func measureAll(documents []*yaml.Node) error {
	// The list of documents is no level of the file.
	_, err := extents{}.measure(&yaml.Node{Content: documents}, -1)
	return err
}

func checkEncoding(text []byte) error {
	line, column := 1, 1
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == 0 || r == utf8.RuneError && size == 1:
			return Abort(line, column, "this is not UTF-8 text; save the file as UTF-8")
		case r == '\n':
			line, column = line+1, 0
		}
		text, column = text[size:], column+1
	}
	return nil
}

// readSyntax returns the documents that are not empty.
func readSyntax(text []byte) ([]*yaml.Node, error) {
	if json.Valid(text) {
		document, err := readJSON(text)
		return []*yaml.Node{document}, err
	}
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxProblem(err)
		}
		if len(document.Content) > 0 && document.Content[0].Tag != tagNull {
			documents = append(documents, document.Content[0])
		}
	}
}

var syntaxPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// syntaxProblem words an error of the YAML library. The library names the line of the
// mistake, or that of the block around it, or no line at all.
func syntaxProblem(cause error) error {
	line := 1
	if m := syntaxPrefix.FindStringSubmatch(cause.Error()); m != nil && m[1] != "" {
		line, _ = strconv.Atoi(m[1]) // The pattern admits only digits.
	}
	return Abort(line, 1, "not valid YAML, here or below: %s", syntaxPrefix.ReplaceAllString(cause.Error(), ""))
}

// extent is the size of a node with its aliases expanded.
type extent struct{ values, text, depth int }

// extents remembers anchors, so that measuring costs no more than reading.
type extents map[*yaml.Node]extent

// measure refuses a document that is too large or deep once expanded. An
// anchor that contains itself is too deep.
func (known extents) measure(n *yaml.Node, level int) (extent, error) {
	n = unalias(n)
	size, ok := known[n]
	if level+size.depth > MaxDepth {
		return size, Abort(n.Line, n.Column, tooDeep)
	}
	if ok {
		return size, nil
	}
	size = extent{values: 1, text: len(n.Value)}
	for _, child := range n.Content {
		part, err := known.measure(child, level+1)
		if err != nil {
			return size, err
		}
		size = extent{size.values + part.values, size.text + part.text, max(size.depth, part.depth+1)}
		if size.values > MaxValues || size.text > maxText {
			return size, Abort(child.Line, child.Column, tooLarge)
		}
	}
	if n.Anchor != "" {
		known[n] = size
	}
	return size, nil
}
