package input

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
)

// Admit reports whether an edit may be made, given the parser's objection to it, which may be empty. It
// marks the values that the edit comes from as carried over or as refused.
func Admit(objection string, from ...*Value) bool {
	reason := WhyUnusable(from...)
	if reason == "" {
		reason = withoutValues(objection, from)
	}
	if reason == "" {
		Consume(from...)
		return true
	}
	RefuseAll(from, reason)
	return false
}

// WhyUnusable says why the text of some values must not be used at all, or "".
func WhyUnusable(values ...*Value) (reason string) {
	for _, v := range values {
		v.Walk(func(v *Value) {
			switch {
			case v.isSecret():
				reason = ReasonSecret
			case reason == "" && v.ansible && ansible.IsTemplate(v.Key+v.Text()):
				reason = "it is a template, which only Ansible can fill in"
			case reason == "" && v.Expands != "" && strings.Contains(v.Text(), v.Expands):
				reason = "it has a placeholder; fill that in first"
			}
		})
	}
	return reason
}

var (
	quotation  = regexp.MustCompile(`"(\\.|[^"\\])+"(\.\.\.)?`)
	suggestion = regexp.MustCompile(`; did you mean "the value"\?`)
)

// withoutValues takes the input's text out of a message.
func withoutValues(message string, from []*Value) string {
	if message == "" {
		return ""
	}
	simple := strings.NewReplacer("_", "-", " ", "-")
	message = quotation.ReplaceAllStringFunc(message, func(quoted string) string {
		text, _ := strconv.Unquote(strings.TrimSuffix(quoted, "..."))
		for _, v := range from {
			v.Walk(func(v *Value) {
				if strings.Contains(simple.Replace(strings.ToLower(v.Text())), simple.Replace(strings.ToLower(text))) {
					quoted = `"the value"`
				}
			})
		}
		return quoted
	})
	message = strings.ReplaceAll(message, `the label "the value"`, "this label")
	return strings.ReplaceAll(suggestion.ReplaceAllString(message, ""), `"the value"`, "the value")
}
