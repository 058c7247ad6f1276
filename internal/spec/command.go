package spec

import (
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"
)

var (
	shellQuoted = regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"`)
	// shellSyntax finds operators, expansions, comments and a leading assignment.
	shellSyntax = regexp.MustCompile(`[|&;<>()]+|\$\(?|[\x60\n]|(?:^|[ \t])[~#]|^[A-Za-z_]\w*=`)
)

// readCommand reads an argument vector: a list, or a string of words with a shell's quoting.
func readCommand(e *element) []string {
	var words []string
	if e.is(yaml.SequenceNode) {
		for _, item := range e.items() {
			item.expect(yaml.ScalarNode, "text")
			words = append(words, item.ReadText())
		}
	} else if e.expect(yaml.ScalarNode, "a command, as a string or a list of words") {
		words = splitCommand(e)
	}
	if len(words) > 0 && strings.TrimSpace(words[0]) == "" && (len(e.items()) == 0 || !e.items()[0].failed) {
		e.fail("the first word must name a program")
	}
	return words
}

func splitCommand(e *element) []string {
	line := strings.TrimSpace(e.ReadText())
	words, err := shellquote.Split(line)
	if err != nil {
		e.fail("a quote is not closed, or the command ends in a backslash")
		return nil
	}
	if syntax := shellSyntax.FindString(shellQuoted.ReplaceAllString(line, "-")); syntax != "" {
		e.fail("%s needs a shell, and the command is not run through one; write [sh, -c, %s]", quote(strings.Trim(syntax, " \t")), quote(line))
	}
	if len(words) == 0 {
		return nil
	}
	return words
}
