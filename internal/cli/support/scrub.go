package support

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

const (
	hidden = redact.Mask
	// secretWord ends the name of a key, flag or variable that holds a secret.
	secretWord = `(?:passw(?:or)?d\w*|passphrase|[_-]pass|[_-]pwd?|secret(?:[_-]?id)?s?|tokens?|credentials?|` +
		`(?:[_-]|api|access|private|secret)key|key-data|\bauth|[_-]auth|authorization|cookie|/fingerprint)`
)

var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`)
	// keyPart is what is left of one at the start of a log, or in a line that was clipped.
	keyPart = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY.*|(?:.*\n)?.*-----END [A-Z ]*PRIVATE KEY-----`)
	// label comes before a secret, also in JSON that a log has quoted.
	label = regexp.MustCompile(`(?i)` + secretWord + `\\*["']?[ \t]*[:=][ \t]*|--[\w-]*` + secretWord + `["',]* +|` +
		`\b(?:bearer|basic) +|\bEnvVar\{Name:[^,]*,Value:|"value\\*": *`)
	// openLabel leaves its value to the next line, and blockLabel to all that are indented further.
	openLabel  = regexp.MustCompile(`(?i)--[\w-]*` + secretWord + `["',\\ ]*$`)
	blockLabel = regexp.MustCompile(`(?i)` + secretWord + `["']?: *[|>][-+\d]* *$`)
	harmless   = regexp.MustCompile(`^(?:true|false|/(?:etc|var)/[\w./-]+)(?:$|[\s",])`)
	// token is a JWT, a bootstrap token, one of Vault's, or an age key.
	token = regexp.MustCompile(`eyJ[\w-]{8,}\.[\w.-]+|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\bhv[sbr]\.[\w-]{20,}|AGE-SECRET-KEY-[\w-]+`)
	// encoded may be a key in base64.
	encoded    = regexp.MustCompile(`[A-Za-z0-9+/]{32,}={0,2}|[A-Za-z0-9+/]{22,}==`)
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// A scrubber masks the secrets that are known by their value. Package redact provides it.
type scrubber func(string) string

// text also removes all that is named or shaped like a secret.
func (known scrubber) text(text string) string {
	// Private keys are masked first. Masking a known key by value would also take the first and last line of every other key,
	// which could then not be found.
	text = known(keyPart.ReplaceAllString(privateKey.ReplaceAllString(text, hidden), hidden))
	lines := strings.Split(planner.MaskValues([]byte(text)), "\n")
	open, block := false, -1
	for i, line := range lines {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if block >= 0 && indent <= block && indent < len(line) {
			block = -1
		}
		if open || block >= 0 {
			lines[i] = line[:indent] + hidden
		} else if at := labelled(line); at != nil {
			lines[i] = line[:at[0]] + hidden
		}
		if open = openLabel.MatchString(line); block < 0 && blockLabel.MatchString(line) {
			block = indent
		}
	}
	return encoded.ReplaceAllStringFunc(token.ReplaceAllString(strings.Join(lines, "\n"), hidden), func(word string) string {
		// Paths and digests have one case, and names have no digits.
		if word == strings.ToLower(word) || !strings.ContainsAny(word, "0123456789+=") {
			return word
		}
		return hidden
	})
}

// labelled returns where each value starts that a line calls a secret.
func labelled(line string) []int {
	var starts []int
	for _, at := range label.FindAllStringIndex(line, -1) {
		if rest := line[at[1]:]; rest != "" && !harmless.MatchString(rest) {
			starts = append(starts, at[1])
		}
	}
	return starts
}

// json scrubs each string by itself, so that the result is still JSON.
func (known scrubber) json(value any) (string, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	return jsonString.ReplaceAllStringFunc(string(data), func(quoted string) string {
		var text string
		_ = json.Unmarshal([]byte(quoted), &text) // it has just been encoded
		scrubbed, _ := json.Marshal(known.text(text))
		return string(scrubbed)
	}) + "\n", err
}
