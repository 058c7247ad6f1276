package validate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Name checks the name of the cluster or a node, which must also do as a label's value.
func Name(e *yamltree.Element) {
	valid := func(name string) bool {
		return len(name) <= validation.LabelValueMaxLength && len(validation.IsDNS1123Subdomain(name)) == 0
	}
	name := e.Text()
	if name == "" || valid(name) {
		return
	}
	if usual := strings.ToLower(strings.NewReplacer("_", "-", " ", "-").Replace(name)); valid(usual) {
		e.Fail("%s is not a valid name; did you mean %q?", yamltree.Quote(name), usual)
	}
	e.Fail("%s is not a valid name: use up to 63 lower-case letters, digits, - and ., with a letter or digit at each end",
		yamltree.Quote(name))
}

// PodName checks the name of one of the user's static pods.
func PodName(name *yamltree.Element) {
	if Name(name); slices.Contains(release.StaticPods(), name.Text()) {
		name.Fail("%s is one of Slipway's own pods; choose another name", yamltree.Quote(name.Text()))
	}
}

// ItemNames checks that the items of a list have valid and distinct names.
func ItemNames(list *yamltree.Element) {
	seen := yamltree.FirstSeen[string]{}
	for _, item := range list.Items() {
		e := item.Get("name")
		if e.Text() != "" && len(validation.IsDNS1123Label(e.Text())) > 0 {
			e.Fail("%s is not a valid name: use up to 63 lower-case letters, digits and -, with a letter or digit at each end",
				yamltree.Quote(e.Text()))
		}
		seen.Unique(e.Text(), e, "name "+yamltree.Quote(e.Text()))
	}
}

// What the parts of a label may be, as words for messages.
const (
	LabelValueRule = "up to 63 letters, digits, -, _ and ., with a letter or digit at each end"
	LabelKeyRule   = "an optional DNS name and /, then " + LabelValueRule
)

// LabelValue checks the value of a label.
func LabelValue(e *yamltree.Element) { LabelText(e, e.Text()) }

// LabelText is like LabelValue, for text that is only a part of the element's value.
func LabelText(e *yamltree.Element, text string) {
	if len(validation.IsValidLabelValue(text)) > 0 {
		e.Fail("%s is not a valid value: use "+LabelValueRule, yamltree.Quote(text))
	}
}

var envPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

const envAdvice = "is not the name of an environment variable: use letters, digits and _, and do not start with a digit"

// EnvName checks a value that names an environment variable.
func EnvName(e *yamltree.Element) {
	if !envPattern.MatchString(e.Text()) {
		e.Fail(envAdvice)
	}
}

// EnvNames checks that the keys of a mapping are names of environment variables.
func EnvNames(env *yamltree.Element) {
	for _, variable := range env.Keys() {
		if !envPattern.MatchString(variable.Name()) {
			variable.FailKey(envAdvice)
		}
	}
}

// Image checks an image reference, if one is given.
func Image(image *yamltree.Element) {
	if _, err := name.ParseReference(image.Text()); image.Text() != "" && (err != nil || strings.Contains(image.Text(), "://")) {
		image.Fail("%s is not an image reference such as registry.example.com/name:tag", yamltree.Quote(image.Text()))
	}
}
