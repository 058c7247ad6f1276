package support

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

const hidden = redact.Mask

var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`)
	// keyPart is what is left of one at the start of a log, or in a line that was clipped.
	keyPart = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY.*|(?:.*\n)?.*-----END [A-Z ]*PRIVATE KEY-----`)
	// openLabel leaves its value to the next line, and blockLabel to all that are indented further.
	openLabel  = regexp.MustCompile(`(?i)--[\w-]*` + redact.SecretWord + `["',\\ ]*$`)
	blockLabel = regexp.MustCompile(`(?i)` + redact.SecretWord + `["']?: *[|>][-+\d]* *$`)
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
	text = keyPart.ReplaceAllString(privateKey.ReplaceAllString(text, hidden), hidden)
	// Names are also looked for before anything is masked by value, since a known secret may be a word such as "password".
	lines := strings.Split(planner.MaskVariables(text), "\n")
	open, block := false, -1
	for i, line := range lines {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if block >= 0 && indent <= block && indent < len(line) {
			block = -1
		}
		if open || block >= 0 {
			lines[i] = line[:indent] + hidden
		} else {
			lines[i] = known.line(line)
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

// line masks the known secrets and logins of a line, and all that follows its first label.
func (known scrubber) line(line string) string {
	whole := planner.MaskLogins(known(line))
	starts := redact.Labelled(line)
	if starts == nil {
		return whole
	}
	// The label may be a part of a secret, which is then found only in the whole line. So only what both ways show is kept.
	head := planner.MaskLogins(known(line[:starts[0]]))
	n := 0
	for n < min(len(head), len(whole)) && head[n] == whole[n] {
		n++
	}
	return head[:n] + hidden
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
