package redact

import (
	"regexp"
	"strings"
)

// SecretWord is a pattern for the end of the name of a key, flag or variable that holds a secret.
const SecretWord = `(?:passw(?:or)?d\w*|passphrase|[_-]pass|[_-]pwd?|secret(?:[_-]?id)?s?|tokens?|credentials?|` +
	`(?:[_-]|api|access|private|secret)key|key-data|\bauth|[_-]auth|authorization|cookie|/fingerprint)`

var (
	// label comes before a secret, also in JSON that a log has quoted.
	label = regexp.MustCompile(`(?i)` + SecretWord + `\\*["']?[ \t]*[:=][ \t]*|--[\w-]*` + SecretWord + `["',]* +|` +
		`\b(?:bearer|basic) +|\bEnvVar\{Name:[^,]*,Value:|"value\\*": *`)
	harmless   = regexp.MustCompile(`^(?:true|false|/(?:etc|var)/[\w./-]+)(?:$|[\s",])`)
	firstValue = regexp.MustCompile(`^(?:"([^"]*)|'([^']*)|([^\s"',\]}]*))`)
)

// Harmless says that text begins with a switch or a system's path, which is no secret whatever it is called.
func Harmless(text string) bool { return harmless.MatchString(text) }

// Labelled returns where each value starts that a line calls a secret.
func Labelled(line string) []int {
	// Every label has one of these. The pattern is slow, and this spares it the many lines of keys.
	if !strings.ContainsAny(line, ":= ") {
		return nil
	}
	var starts []int
	for _, at := range label.FindAllStringIndex(line, -1) {
		if rest := line[at[1]:]; rest != "" && !Harmless(rest) {
			starts = append(starts, at[1])
		}
	}
	return starts
}

// LabelledValues returns the values that a line calls secrets, without their quotes.
func LabelledValues(line string) []string {
	var values []string
	for _, start := range Labelled(line) {
		values = append(values, strings.Join(firstValue.FindStringSubmatch(line[start:])[1:], ""))
	}
	return values
}
