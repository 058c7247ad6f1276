//go:build bench

package main

import (
	"bytes"
	"fmt"
	"log"
	"os/exec"
	"time"
)

// narrator prints what a tool does, with the time since the tool began.
type narrator struct {
	began time.Time
	// verbose is false for one that prints nothing.
	verbose bool
}

func (r *rig) narrator() narrator { return narrator{time.Now(), r.verbose} }

func (n narrator) say(who, what string) {
	if n.verbose {
		log.Printf("  %6.2fs  %-7s  %s", time.Since(n.began).Seconds(), who, what)
	}
}

// run narrates a command's output and returns it. An error carries it too.
func (n narrator) run(who string, cmd *exec.Cmd) (string, error) {
	output := &transcript{line: func(line string) { n.say(who, line) }}
	cmd.Stdout, cmd.Stderr = output, output
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output.all)
	}
	return string(output.all), nil
}

// transcript keeps what is written to it, and reports each whole line.
type transcript struct {
	line     func(string)
	all      []byte
	reported int
}

func (t *transcript) Write(p []byte) (int, error) {
	t.all = append(t.all, p...)
	for {
		line, _, whole := bytes.Cut(t.all[t.reported:], []byte("\n"))
		if !whole {
			return len(p), nil
		}
		t.reported += len(line) + 1
		t.line(string(line))
	}
}
