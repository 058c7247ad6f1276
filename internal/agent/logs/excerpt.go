// Package logs reads the logs of units and containers, either as a stream or as an excerpt short enough for an
// error.
package logs

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	shownLines = 12
	tailBytes  = 256 << 10
)

// criText reads a record of a log in the CRI's format, which starts with a time, a
// stream and a flag. A long line is split into several, all but the last of them partial.
func criText(record string) (text string, partial, ok bool) {
	fields := strings.SplitN(strings.TrimRight(record, "\n"), " ", 4)
	if len(fields) < 4 {
		return "", false, false
	}
	return fields[3], strings.HasPrefix(fields[2], "P"), true
}

// ContainerExcerpt returns an Excerpt of the container log at a path.
func ContainerExcerpt(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-tailBytes, io.SeekEnd) // fails on a shorter file, which is read whole
	data, err := io.ReadAll(file)
	var lines []string
	for line := range strings.Lines(string(data)) {
		if text, _, ok := criText(line); ok {
			lines = append(lines, text)
		}
	}
	return Excerpt(lines), err
}

// FatalLine matches a line with which a program says why it gives up.
var FatalLine = regexp.MustCompile(
	`^(Error: |panic: |flag provided but not defined|invalid value )|"command failed"|"level":"(fatal|panic)"`)

// Excerpt keeps the last lines, and before them the fatal error if a page of
// usage or a stack trace has pushed it out.
func Excerpt(lines []string) []string {
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	cut := max(0, len(lines)-shownLines)
	shown := lines[cut:]
	if !slices.ContainsFunc(shown, FatalLine.MatchString) {
		for _, line := range slices.Backward(lines[:cut]) {
			if FatalLine.MatchString(line) {
				shown = append([]string{line, "..."}, shown...)
				break
			}
		}
	}
	for i := range shown {
		shown[i] = Clip(shown[i])
	}
	return shown
}

// Clip shortens a line to the length that the protocol allows.
func Clip(line string) string {
	if len(line) > agentapi.LogLineLimit {
		return strings.ToValidUTF8(line[:agentapi.LogLineLimit], "") + "..."
	}
	return line
}
