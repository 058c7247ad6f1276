package input

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/memo"
)

// Most secrets are safe because no format reads their fields, and the list of
// what was left shows no values. This file finds those in fields that are read,
// such as flags and annotations. It would rather leave out too much.

// ReasonSecret is why a field that looks like a secret is left behind.
const ReasonSecret = "it may be a secret, and none is copied"

const secretWord = `(password|passwd|passphrase|secret|token|credentials?|(api|access|private)[-_]?key)`

var (
	secretName = regexp.MustCompile(`(?i)((password|passwd|passphrase|^pkData$|URLHeader$)|` +
		`(` + secretWord + `|(^|[-_./])(pass|pwd|pw)|(secret|certificate|encryption|license|client|ssh)[-_]?key)s?` +
		`([-_]?(data|value|id|\d+))?$)`)
	fileName   = regexp.MustCompile(`(?i)(key|file|path|dir|config)$`)
	secretText = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`PRIVATE KEY`,
		`LS0tLS1CRUdJT`, // PEM in base64
		`\$ANSIBLE_VAULT`,
		`://[^/\s]*@`,
		`(^|[\s=,])[^\s/:@]+:[^\s/@]+@`,
		`(^|[^a-z])` + secretWord + `["']?\s*[=:]`,
		`\b(bearer|basic)\s`,
		`\beyJ[\w-]+\.[\w-]+\.`,
		`^[a-z0-9]{6}\.[a-z0-9]{16}$`, // a bootstrap token
	}, "|"))
	// runOn finds a value that became part of its key for want of a space, as in {passwd:abc}.
	runOn = regexp.MustCompile(`(?i)^(.*?(?:` + secretWord + `|pass|pkData|auth))["']?[\s:=]`)
)

// These remember the answers of the two slow patterns, since every host has the same keys and many of the same values.
var secretNames, secretTexts memo.Table[bool]

// IsSecretName judges a setting by its name alone.
func IsSecretName(name string) bool {
	return secretNames.Get([]byte(name), func() bool { return secretName.MatchString(name) })
}

func isSecretText(text string) bool {
	return secretTexts.Get([]byte(text), func() bool { return secretText.MatchString(text) })
}

// LooksSecret judges a setting by its name and its text.
func LooksSecret(name, text string) bool {
	switch {
	case isSecretText(text) || isSecretText(name):
		return true
	case text == "" || strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return false
	}
	return IsSecretName(name) && (!strings.HasPrefix(text, "/") || !fileName.MatchString(name))
}

// isSecret remembers its answer, since a variable of a group is asked about for each of its hosts.
func (v *Value) isSecret() bool {
	if v.secret == nil {
		v.secret = new(v.mayHoldSecret())
	}
	return *v.secret
}

func (v *Value) mayHoldSecret() bool {
	switch {
	case v.tag == "!vault":
		return true
	case v.Is(yaml.ScalarNode):
		return LooksSecret(v.Key, v.Text())
	}
	// A host or a group may have any name.
	return !v.ansible && len(v.children) > 0 && IsSecretName(v.Key)
}

var (
	// chartSecretName matches more names than secretName, since each chart makes up its own.
	chartSecretName = regexp.MustCompile(`[a-z](Pass|Pwd|Key|Auth|Salt)$|[-_](?i:key|salt)$|^(auth|dsn|psk|salt)$`)
	// selectorKey matches those of them that name a label or a Secret's key.
	selectorKey = regexp.MustCompile(`^(topology|label|existing\w*)Key$`)
)

// MayHoldChartSecret looks for secrets in a chart's values, where one may also be an item of name and value.
func (v *Value) MayHoldChartSecret() (found bool) {
	v.Walk(func(v *Value) {
		name := v.Key
		if name == "value" {
			name = v.parent.Get("name").Text()
		}
		_, isSwitch := v.Boolean()
		named := IsSecretName(name) || chartSecretName.MatchString(name) && !selectorKey.MatchString(name)
		found = found || named && v.Text() != "" && !isSwitch
	})
	return found
}

// shownKey is ShowKey for a value, which may be the rest of a password that a comma
// or a space has cut in two, as in {passwd: ab,cd} and ansible_password=ab cd=.
func (v *Value) shownKey() string {
	for rest := v; rest.parent.Is(yaml.MappingNode) && rest.Index > 0 && !rest.Given(); {
		before := rest.parent.children[rest.Index-1]
		if before.line != v.line {
			break
		}
		if before.isSecret() {
			return "..."
		}
		rest = before
	}
	return shownKeys.Get([]byte(v.Key), func() string { return ShowKey(v.Key) })
}

// shownKeys remembers the answers of ShowKey, since every host has the same keys.
var shownKeys memo.Table[string]

// ShowKey returns a key without what may be a secret.
func ShowKey(key string) string {
	if m := runOn.FindStringSubmatch(key); m != nil {
		return m[1] + "..."
	}
	if secretText.MatchString(key) || len(key) > 317 { // the longest key of a label
		return "..."
	}
	return key
}
