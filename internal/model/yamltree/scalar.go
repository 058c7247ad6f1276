package yamltree

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Expect reports a value of the wrong kind, and returns whether the element is free of problems. The
// message does not show the value, which could be a secret written in the wrong place.
func (e *Element) Expect(kind yaml.Kind, want string) bool {
	if !e.Is(kind) {
		got := "a single value"
		switch {
		case !e.Given():
			got = "empty"
		case e.Is(yaml.MappingNode):
			got = "a mapping"
		case e.Is(yaml.SequenceNode):
			got = "a list"
		}
		e.Fail("must be %s, not %s", want, got)
	}
	return !e.Failed
}

// ReadText returns any scalar as it was typed, so 1.10 and 010 lose nothing.
func (e *Element) ReadText() string {
	if !e.Given() || !e.Expect(yaml.ScalarNode, "text") {
		return ""
	}
	if strings.Contains(e.Text(), "\x00") {
		e.Fail("must not hold a NUL character")
	}
	return e.Text()
}

// ReadTexts is ReadText for each of the items. It allows empty text, but no null.
func ReadTexts(items []*Element) []string {
	var texts []string
	for _, item := range items {
		item.Expect(yaml.ScalarNode, "text")
		texts = append(texts, item.ReadText())
	}
	return texts
}

// ReadBool returns a boolean, and reports any other value.
func (e *Element) ReadBool() bool {
	var b bool
	if e.Expect(yaml.ScalarNode, "true or false") && (e.Quoted() || e.node.Decode(&b) != nil) {
		failScalar(e, "true or false")
	}
	return b
}

var leadingZero = regexp.MustCompile(`^[-+]?0[\d_]`)

// HasLeadingZero reports whether the value starts like a number that could be octal or decimal.
func (e *Element) HasLeadingZero() bool { return leadingZero.MatchString(e.Text()) }

// ReadInt returns a whole number, and reports any other value or one outside the bounds.
func (e *Element) ReadInt(lowest, highest int64) int64 {
	var n int64
	switch {
	case !e.Expect(yaml.ScalarNode, "a whole number"):
	case e.HasLeadingZero():
		e.Fail("%s could be octal or decimal; write it without the leading zero", Quote(e.Text()))
	case !e.IsWholeNumber() || e.node.Decode(&n) != nil:
		failScalar(e, "a whole number")
	case n < lowest || n > highest:
		e.Fail("must be from %d to %d, not %d", lowest, highest, n)
	}
	return n
}

// IsWholeNumber reports whether a given value is an integer. 200.0 counts, because programs that know
// only floats write it so.
func (e *Element) IsWholeNumber() bool {
	if e.node.Tag != tagFloat {
		return e.node.Tag == tagInt
	}
	f, err := strconv.ParseFloat(e.Text(), 64)
	return err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53
}

// ReadFloat returns a finite number, and reports any other value.
func (e *Element) ReadFloat() float64 {
	var f float64
	if e.Expect(yaml.ScalarNode, "a number") && (e.node.Decode(&f) != nil || math.IsInf(f, 0) || math.IsNaN(f)) {
		failScalar(e, "a number")
		return 0
	}
	return f
}

func failScalar(e *Element, want string) {
	if e.Quoted() {
		want += " without quotes"
	}
	e.Fail("must be %s, not %s", want, Quote(e.Text()))
}
