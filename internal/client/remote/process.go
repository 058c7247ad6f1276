package remote

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lib/output"
)

const tailLines = 12

// shell runs commands on one connection, one after another.
type shell struct {
	client *ssh.Client
	prefix []string // put before every command
	// password answers sudo. It is nil if sudo is not run, or cannot ask.
	password func() (string, error)
	// patience bounds the wait for a prompt that is due.
	patience time.Duration
	last     *process
}

// start runs argv. sshd hands it to the user's login shell, and shells disagree
// about quoting, so no argument may need any.
func (s *shell) start(argv ...string) (*process, error) {
	if s.last != nil {
		// sshd frees a closed session only after the batch of packets that
		// closed it. Without this round trip, MaxSessions 1 can refuse the next.
		if _, _, err := s.client.SendRequest(keepaliveRequest, true, nil); err != nil {
			return nil, unreachable(fmt.Errorf("the connection was lost: %w", err))
		}
	}

	session, err := s.client.NewSession()
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return nil, fmt.Errorf("open a session: %w", err)
	} else if err != nil {
		return nil, unreachable(fmt.Errorf("the connection was lost: %w", err))
	}
	p := &process{done: make(chan struct{})}
	session.Stderr = &p.stderr
	if p.stdin, err = session.StdinPipe(); err != nil {
		return nil, err
	}
	if p.stdout, err = session.StdoutPipe(); err != nil {
		return nil, err
	}
	if s.password != nil {
		p.sudo = &sudoDialogue{password: s.password, stdin: p.stdin, answered: make(chan struct{})}
		session.Stderr = io.MultiWriter(&p.stderr, p.sudo)
	}
	s.last = p
	if err := session.Start(strings.Join(slices.Concat(s.prefix, argv), " ")); err != nil {
		return nil, fmt.Errorf("start a command: %w", err)
	}
	go func() {
		defer close(p.done)
		p.end = session.Wait()
	}()
	return p, nil
}

// sudoAsked says whether the last command, which has ended, needed the password.
func (s *shell) sudoAsked() bool {
	return s.last != nil && s.last.sudo != nil && s.last.sudo.prompts > 0
}

// run runs argv to its end and returns the last lines of its stdout.
func (s *shell) run(stdin io.Reader, argv ...string) (string, error) {
	// Input that came before the password would be taken for it.
	promptDue := stdin != nil && s.sudoAsked()
	p, err := s.start(argv...)
	if err != nil {
		return "", err
	}
	if promptDue {
		select {
		case <-p.sudo.answered:
		case <-p.done:
		case <-time.After(s.patience):
			_ = p.stdin.Close()
			return "", fmt.Errorf("sudo asked for the password before, but not for %s\n"+
				"Give the user one rule for all commands in the host's sudoers", argv[0])
		}
	}
	fed := make(chan error, 1)
	go func() {
		var err error
		if stdin != nil {
			_, err = io.Copy(p.stdin, stdin)
		}
		// A command without input leaves it open, for sudo's question.
		if stdin != nil || p.sudo == nil {
			_ = p.stdin.Close() // fails if the command has ended, which wait reports
		}
		fed <- err
	}()
	var stdout output.Tail
	_, _ = io.Copy(&stdout, p.stdout) // a channel fails only with EOF
	err = p.wait()
	if feedErr := <-fed; err == nil {
		err = feedErr
	}
	return lastLines(&stdout), err
}

// process is a command on a host.
type process struct {
	stdin  io.WriteCloser
	stdout io.Reader
	stderr output.Tail
	sudo   *sudoDialogue // nil if no password can be given
	done   chan struct{} // closed once end is set and stderr is complete
	end    error
}

// wait returns nil for status 0, an *exitError if the command ended otherwise,
// and another error if its end is unknown.
func (p *process) wait() error {
	<-p.done
	if p.end == nil {
		return nil
	}
	if exit, ok := errors.AsType[*ssh.ExitError](p.end); ok {
		failure := &exitError{status: exit.ExitStatus(), signal: exit.Signal(), stderr: p.lastWords()}
		if p.sudo != nil {
			return p.sudo.verdict(failure)
		}
		return failure
	}
	return unreachable(errors.New("the connection was lost" + quoted(p.lastWords())))
}

func (p *process) lastWords() string {
	return strings.TrimSpace(strings.ReplaceAll(lastLines(&p.stderr), sudoPrompt, ""))
}

type exitError struct {
	status         int
	signal, stderr string
}

func (e *exitError) Error() string {
	if e.signal != "" {
		return "killed by SIG" + e.signal + quoted(e.stderr)
	}
	return fmt.Sprintf("exit status %d%s", e.status, quoted(e.stderr))
}

// quoted formats a command's output for the end of an error.
func quoted(output string) string {
	switch {
	case output == "":
		return ""
	case strings.Contains(output, "\n"):
		return ":\n" + output
	}
	return ": " + output
}

func lastLines(printed *output.Tail) string { return strings.Join(printed.Lines(tailLines), "\n") }
