package remote

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// pauser stops the clock of a login while that waits for a person or a token.
type pauser func() (resume func())

// attempt is the authentication of one connection.
type attempt struct {
	hop    hop
	keys   offer
	person *person
	pause  pauser

	// methods is what the server takes, and nil until it has said.
	methods []string
	// sentPassword keeps a wrong password from being tried by a second method.
	sentPassword bool
	// answered says that the person has answered a question of the server's own.
	answered bool
	// failure is why a question got no answer.
	failure error
}

var (
	errWrongPassword = errors.New("the server refused the password")
	errHungUp        = errors.New("the connection was closed before the login")
)

func (a *attempt) configure(config *ssh.ClientConfig) {
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(a.keys.signers(a.pause)...)}
	if a.person.knowsPassword(a.hop) {
		passwords := []ssh.AuthMethod{ssh.KeyboardInteractive(a.answer), ssh.PasswordCallback(a.password)}
		if a.hop.password != nil && a.hop.identity.named == "" {
			// The cluster file has chosen this method, so try it first: an agent with many keys could use up the attempts that the
			// server allows.
			config.Auth = append(passwords, config.Auth...)
		} else {
			config.Auth = append(config.Auth, passwords...)
		}
	}
	config.AuthCallback = func(auth *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
		a.methods = auth.AllowedMethods
		return nil, a.failure
	}
}

func (a *attempt) password() (string, error) {
	if a.sentPassword {
		return "", errWrongPassword
	}
	a.sentPassword = true
	defer a.pause()()
	password, err := a.person.password(a.hop)
	a.failure = err
	return password, err
}

var (
	asksForPassword = regexp.MustCompile(`(?i)password`)
	asksForAnother  = regexp.MustCompile(`(?i)\b(one.time|otp|new)\b`)
)

// answer gives the password where that is meant. Any other question, such as for a
// one-time code, goes to the person each time.
func (a *attempt) answer(_, instruction string, questions []string, echoed []bool) ([]string, error) {
	answers := make([]string, len(questions))
	for i, question := range questions {
		// With nobody to ask, the first hidden question is taken to be it, in whatever language.
		assumed := !a.person.present() && !a.sentPassword && !echoed[i]
		meant := asksForPassword.MatchString(question) || assumed
		switch {
		case meant && !asksForAnother.MatchString(question):
			answers[i], a.failure = a.password()
		case a.person.present():
			resume := a.pause()
			answers[i], a.failure = a.person.secret(strings.TrimLeft(instruction+"\n", "\n") + a.hop.String() + " asks: " + question)
			a.answered = true
			resume()
		default:
			a.failure = fmt.Errorf("the server asks %q, and there is no terminal to answer on", question)
		}
		if a.failure != nil {
			return nil, a.failure
		}
	}
	return answers, nil
}

// explain says why the login failed.
func (a *attempt) explain(err error) error {
	text := strings.ToLower(err.Error())
	// "unexpected message type 51" is the library's error for a server that offers to ask questions, and then has none.
	refused := strings.Contains(text, "unable to authenticate") || strings.Contains(text, "unexpected message type 51")
	exhausted := strings.Contains(text, "too many authentication failures")
	takesPassword := slices.Contains(a.methods, "password") || slices.Contains(a.methods, "keyboard-interactive")
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	switch {
	case a.methods == nil && hungUp:
		return unreachable(errHungUp)
	case a.methods == nil:
		return unreachable(fmt.Errorf("handshake: %w", err))
	case errors.Is(err, errWrongPassword), a.sentPassword && !a.answered && (refused || exhausted):
		return fmt.Errorf("%w, which was tried once\nCheck ssh.user and ssh.password", errWrongPassword)
	case a.answered && refused:
		return errors.New("the server refused the answers to its questions")
	case exhausted:
		return fmt.Errorf("the server hung up after too many refused keys (%s)\nName the right key in ssh.identityFile", a.keys)
	case !refused:
		return fmt.Errorf("log in: %w", err)
	case !slices.Contains(a.methods, "publickey") && takesPassword && !a.person.knowsPassword(a.hop):
		return fmt.Errorf("the server asks for %s, and there is no terminal to ask on\nSet ssh.password", strings.Join(a.methods, " or "))
	case !slices.Contains(a.methods, "publickey"):
		return fmt.Errorf("the server asks for %s, which Slipway cannot give", strings.Join(a.methods, " or "))
	}
	alternative := ""
	if takesPassword {
		alternative = ". The server also takes a password: set ssh.password"
	}
	if len(a.keys.keys) == 0 {
		return fmt.Errorf("no key to log in with (%s)\nSet ssh.identityFile, or add a key to the agent with ssh-add%s", a.keys, alternative)
	}
	return fmt.Errorf("the server accepted no key (%s)\nCheck ssh.user and ssh.identityFile, and the user's authorized_keys%s",
		a.keys, alternative)
}
