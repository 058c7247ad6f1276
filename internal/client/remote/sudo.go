package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	// sudoPrompt is what sudo prints for sudoPromptFormat. They differ, so that a
	// shell that traces its commands is not taken for sudo.
	sudoPrompt       = "slipway%sudo:"
	sudoPromptFormat = "slipway%%sudo:"
)

var errWrongSudoPassword = errors.New("sudo refused the password, which was tried once\n" +
	"Check ssh.sudoPassword, and that the user may run sudo")

// sudoAs says how a hop's user becomes root. password is nil if there is none to be had.
func (d *Dialer) sudoAs(h hop) (prefix []string, password func() (string, error)) {
	switch {
	case h.user == d.launcher.superuser:
		return nil, nil
	case h.sudoPassword != nil:
		password = func() (string, error) { return h.sudoPassword.Reveal(), nil }
	case d.person.knowsPassword(h):
		password = func() (string, error) { return d.person.password(h) }
	default:
		return []string{d.launcher.sudo, "-n"}, nil
	}
	// With -k, a sudo that has asked once asks every time, so an upload knows to wait for it.
	return []string{d.launcher.sudo, "-S", "-k", "-p", sudoPromptFormat}, password
}

// sudoDialogue reads a command's stderr, and types the password only when sudo asks
// for it: otherwise the command would get it. A second prompt means that it was wrong.
type sudoDialogue struct {
	password func() (string, error)
	stdin    io.WriteCloser
	// answered is closed once the password is on its way.
	answered chan struct{}

	// These belong to the writer until the command has ended.
	unread  []byte
	prompts int
	failure error
}

func (s *sudoDialogue) Write(p []byte) (int, error) {
	s.unread = append(s.unread, p...)
	for {
		_, rest, found := bytes.Cut(s.unread, []byte(sudoPrompt))
		if !found {
			s.unread = s.unread[max(0, len(s.unread)-len(sudoPrompt)):]
			return len(p), nil
		}
		s.unread = rest
		if s.failure == nil {
			s.failure = s.reply()
		}
		if s.failure != nil {
			_ = s.stdin.Close() // sudo gives up
		}
	}
}

func (s *sudoDialogue) reply() error {
	if s.prompts++; s.prompts > 1 {
		return errWrongSudoPassword
	}
	password, err := s.password()
	if err != nil {
		return fmt.Errorf("sudo: %w", err)
	}
	_, _ = io.WriteString(s.stdin, password+"\n") // the command's end tells of a lost connection
	close(s.answered)
	return nil
}

// verdict tells sudo's refusal from the command's failure. A sudo that allows only
// one try does not ask again, and can be told by its words alone.
func (s *sudoDialogue) verdict(exit *exitError) error {
	switch {
	case s.failure != nil:
		return marked{s.failure, agentapi.ErrSudo}
	case s.prompts > 0 && strings.Contains(exit.stderr, "incorrect password attempt"):
		return marked{errWrongSudoPassword, agentapi.ErrSudo}
	}
	return exit
}
