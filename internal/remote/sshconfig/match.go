package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"strings"
)

func (l *lookup) matchHost(d directive) (bool, error) {
	patterns, err := d.words()
	if l.final {
		return matches(patterns, l.hostName()), err
	}
	return matches(patterns, l.Alias), err
}

// onlyWildcards leaves * and ? their meaning.
var onlyWildcards = strings.NewReplacer(`\`, `\\`, `[`, `\[`)

// matches says whether name fits one of the patterns, and none that starts with !.
func matches(patterns []string, name string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		fits, _ := path.Match(onlyWildcards.Replace(pattern), name) // no pattern is malformed once escaped
		if fits && negated {
			return false
		}
		found = found || fits
	}
	return found
}

// match judges a Match line. One with a criterion that is not known here never applies.
func (l *lookup) match(ctx context.Context, d directive) (bool, error) {
	words, err := d.words()
	if err != nil {
		return false, err
	}
	applies := true
	for len(words) > 0 {
		criterion, value, joined := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		if bare := criterion == "all" || criterion == "final" || criterion == "canonical"; !bare && !joined {
			if len(words) == 0 {
				return false, nil
			}
			value, words = words[0], words[1:]
		}
		var holds bool
		switch criterion {
		case "all":
			holds = true
		case "final", "canonical":
			holds, l.wantsFinal = l.final, l.wantsFinal || criterion == "final"
		case "host":
			holds = matches(strings.Split(strings.ToLower(value), ","), l.hostName())
		case "originalhost":
			holds = matches(strings.Split(strings.ToLower(value), ","), strings.ToLower(l.Alias))
		case "user":
			holds = matches(strings.Split(value, ","), l.user())
		case "localuser":
			holds = matches(strings.Split(value, ","), l.LocalUser)
		case "exec":
			if applies {
				if holds, err = l.succeeds(ctx, d, value); err != nil {
					return false, err
				}
			}
		default:
			return false, nil
		}
		applies = applies && holds != negated
	}
	return applies, nil
}

func (l *lookup) succeeds(ctx context.Context, d directive, command string) (bool, error) {
	command = l.expand(d, command, true)
	if l.err != nil {
		return false, l.err
	}
	err := Command(ctx, command).Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return false, d.errorf("%w", err)
	}
	return err == nil, context.Cause(ctx)
}

// Command returns a command line of the configuration, for the user's shell to run.
func Command(ctx context.Context, line string) *exec.Cmd {
	return exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", line)
}
