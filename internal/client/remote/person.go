package remote

import (
	"fmt"
	"sync"
)

// Terminal asks the person who runs Slipway. It gets one question at a time.
type Terminal interface {
	// Secret does not show what is typed.
	Secret(question string) (string, error)
	Confirm(question string) bool
}

// person puts questions to whoever runs Slipway. Without a terminal, nobody can be asked.
type person struct {
	terminal  Terminal
	asking    sync.Mutex // held while a question is on the terminal
	passwords memo[string, string]
}

func (p *person) present() bool { return p.terminal != nil }

func (p *person) secret(question string) (string, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	return p.terminal.Secret(question)
}

func (p *person) confirms(question string) bool {
	p.asking.Lock()
	defer p.asking.Unlock()
	return p.terminal.Confirm(question)
}

func (p *person) knowsPassword(h hop) bool { return h.password != nil || p.present() }

// password asks once for a user on all the nodes of a cluster, and once for each jump host.
func (p *person) password(h hop) (string, error) {
	if h.password != nil {
		return h.password.Reveal(), nil
	}
	account := h.user + " on the nodes"
	if h.jump {
		account = h.String()
	} else if h.cluster != "" {
		account += " of " + h.cluster
	}
	return p.passwords.get(account, func() (string, error) {
		password, err := p.secret("Password of " + account + ": ")
		if err != nil {
			return "", fmt.Errorf("ask for the password: %w", err)
		}
		return password, nil
	})
}
