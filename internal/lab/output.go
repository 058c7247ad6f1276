package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// run runs a command. Its error carries the end of the command's output.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w%s", filepath.Base(cmd.Path), err, tail(out))
	}
	return nil
}

// lastLines is the tail of a log, or empty if the log cannot be read.
func lastLines(path string) string {
	data, _ := os.ReadFile(path) // only adds detail to another error
	return tail(data)
}

// tail returns the last lines of some output, indented to follow an error's first line.
func tail(output []byte) string {
	text := strings.TrimSpace(string(output))
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return "\n  " + strings.Join(lines[max(0, len(lines)-15):], "\n  ")
}
