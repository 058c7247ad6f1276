package input

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
)

// Consume marks values, and all below them, as carried over.
func Consume(values ...*Value) {
	for _, v := range values {
		v.Walk(func(v *Value) { v.Carried = true })
		for ; v != nil; v = v.parent {
			Consume(v.referrers...)
		}
	}
}

// ConsumeEmpty marks a null, or a collection with nothing in it, that means the same to Slipway.
func (v *Value) ConsumeEmpty() {
	if v != nil && len(v.children) == 0 && v.Text() == "" {
		Consume(v)
	}
}

// Refuse makes sure that the value, and all below it, is listed as not carried over.
func (v *Value) Refuse(reason string) {
	v.Walk(func(v *Value) { v.refusals = lists.AppendNew(v.refusals, reason) })
}

// RefuseAll calls Refuse for each value.
func RefuseAll(values []*Value, reason string) {
	for _, v := range values {
		v.Refuse(reason)
	}
}

// Explain sets the reason that is shown for any part of the value that is not carried over.
func (v *Value) Explain(reason string) {
	if v != nil {
		v.hint, v.idle = reason, false
	}
}

// Dismiss is Explain for a value that makes no difference to the cluster.
func (v *Value) Dismiss(reason string) {
	if v != nil {
		v.hint, v.idle = reason, true
	}
}

// ExplainKeys calls Explain for each path, whose keys are joined by dots.
func (v *Value) ExplainKeys(reasons map[string]string) {
	for path, reason := range reasons {
		v.Get(strings.Split(path, ".")...).Explain(reason)
	}
}

// DismissKeys is ExplainKeys for Dismiss.
func (v *Value) DismissKeys(reason string, paths ...string) {
	for _, path := range paths {
		v.Get(strings.Split(path, ".")...).Dismiss(reason)
	}
}

// ConsumeIf consumes a value that says what Slipway does anyway.
func (v *Value) ConsumeIf(usual string) {
	if v.Text() == usual || v.Given() && v.FlagText() == usual {
		Consume(v)
	}
}

// switchName matches the keys that turn a feature on.
var switchName = regexp.MustCompile(`(?i)^(enable|deploy)|enabled?$`)

// AppendNotCarried lists the leaves that were not carried over. What is below the key
// of a secret is not shown. explained is the nearest value above that has a hint.
func (v *Value) AppendNotCarried(list []Field, explained *Value) []Field {
	if v.hint != "" || explained == nil {
		explained = v
	}
	secret := !v.Carried && v.isSecret()
	if len(v.children) > 0 && !secret {
		for _, child := range v.children {
			list = child.AppendNotCarried(list, explained)
		}
		return list
	}
	if v.Carried && len(v.refusals) == 0 {
		return list
	}
	f := v.Place(explained.hint)
	f.Idle = explained.idle
	switch {
	case secret:
		f.Reason = ReasonSecret
	case len(v.refusals) > 0:
		f.Reason, f.Idle = strings.Join(v.refusals, "; "), false
	case f.Reason == "" && v.Says(false) && switchName.MatchString(v.Key):
		f.Reason, f.Idle = ReasonSwitchedOff, true
	case v.isBlank():
		f.Reason, f.Idle = cmp.Or(f.Reason, "it is empty"), true
	}
	return append(list, f)
}

// isBlank says whether a leaf holds nothing. A whole file is not blank, nor is a key whose being there is a choice.
func (v *Value) isBlank() bool { return v.parent != nil && v.Text() == "" && !v.choice }

// Choose is Explain for a key that means something even without a value, such as a host or a cloud provider.
func (v *Value) Choose(reason string) {
	v.Explain(reason)
	v.choice = true
}

// OverriddenBy is the reason for leaving a value over which v wins.
func OverriddenBy(v *Value) string { return fmt.Sprintf("%s:%d overrides it", v.file, v.line) }

// Accept marks one value as carried over, even if it was refused.
func (v *Value) Accept() { v.refusals, v.Carried = nil, true }

// skipped stands for a file that is listed as a whole.
func skipped(file, reason string) *Value { return &Value{source: &source{file: file}, hint: reason} }

// Reasons for leaving a switch behind.
const (
	ReasonNotBoolean  = "it is neither true nor false"
	ReasonSwitchedOff = "the feature is switched off"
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
