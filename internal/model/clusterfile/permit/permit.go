// Package permit says what an applied spec may ask of the machine that reads it, as slipway serve's
// --permit flags grant it. Root on a control-plane host can edit that spec, so it gets nothing else.
package permit

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Set is the permits that were granted. Each of its methods says why something is not permitted, or returns
// nil. A nil *Set, as for a cluster file, allows everything.
type Set struct {
	granted []permit
	// open says that it grants whatever it is asked for.
	open bool
}

// Collect returns the permits that use asks for.
func Collect(use func(*Set) error) (*Set, error) {
	asked := &Set{open: true}
	err := use(asked)
	return &Set{granted: asked.granted}, err
}

// With returns the permits of both sets, neither of which is nil.
func (p *Set) With(other *Set) *Set { return &Set{granted: slices.Concat(p.granted, other.granted)} }

type permit struct{ kind, value string }

// The kinds of permit. Vault's login has its own, so that no spec can have it written to a host.
const (
	kindCommand   = "command"
	kindEnv       = "env"
	kindFile      = "file"
	kindBackup    = "backup"
	kindRecipient = "recipient"
	kindRetention = "retention"
	kindVault     = "vault"
	vaultPrefix   = "vault-"
)

var kinds = []string{
	kindCommand, kindEnv, kindFile, kindBackup, kindRecipient, kindRetention, kindVault, vaultPrefix + kindEnv, vaultPrefix + kindFile,
}

// Parse reads words of the form KIND=VALUE.
func Parse(words []string) (*Set, error) {
	p := &Set{}
	for _, word := range words {
		kind, value, _ := strings.Cut(word, "=")
		if !slices.Contains(kinds, kind) || value == "" {
			return nil, fmt.Errorf("%s is not KIND=VALUE, with one of the kinds %s", yamltree.Quote(word), yamltree.OrList(kinds))
		}
		if kind == kindCommand {
			command, err := shellquote.Split(value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", yamltree.Quote(word), err)
			}
			value = commandText(command)
		}
		if kind == kindRetention {
			if _, ok := parseRetention(value); !ok {
				return nil, fmt.Errorf("%s is not retention=KEEPxEVERY, such as retention=30x6h", yamltree.Quote(word))
			}
		}
		p.granted = append(p.granted, permit{kind, value})
	}
	return p, nil
}

// commandText has one spelling for each command, which keeps its words apart.
func commandText(command []string) string {
	return strings.ReplaceAll(shellquote.Join(command...), `\{`, "{")
}

// check refuses what no permit of its kind covers, and names the flag that would allow it.
func (p *Set) check(wanted permit, covers func(granted string) bool) error {
	if p == nil || slices.ContainsFunc(p.granted, func(g permit) bool { return g.kind == wanted.kind && covers(g.value) }) {
		return nil
	}
	if p.open {
		p.granted = append(p.granted, wanted)
		return nil
	}
	flag := "'" + strings.ReplaceAll(wanted.kind+"="+wanted.value, "'", `'\''`) + "'"
	return fmt.Errorf("the applied spec asks for what is not permitted here. If your cluster file does too, add: --permit %s", flag)
}

func (p *Set) checkExact(wanted permit) error {
	return p.check(wanted, func(granted string) bool { return granted == wanted.value })
}

// Command is for running a local command, with its placeholders as they are written.
func (p *Set) Command(command []string) error {
	return p.checkExact(permit{kindCommand, commandText(command)})
}

// Vault is for logging in to the Vault at an address.
func (p *Set) Vault(address string) error { return p.checkExact(permit{kindVault, address}) }

// Env is for reading an environment variable, as the login to Vault or for any other use.
func (p *Set) Env(name string, forVault bool) error {
	return p.checkRead(permit{kindEnv, name}, forVault, func(granted string) bool { return granted == name })
}

// File is like Env, for a local file. covers says whether a granted path is that file or a folder above it.
func (p *Set) File(name string, forVault bool, covers func(granted string) bool) error {
	return p.checkRead(permit{kindFile, name}, forVault, covers)
}

func (p *Set) checkRead(wanted permit, forVault bool, covers func(granted string) bool) error {
	if p != nil && p.open && !forVault {
		return p.check(wanted, covers)
	}
	asLogin := p.check(permit{vaultPrefix + wanted.kind, wanted.value}, covers)
	switch {
	case p == nil || forVault:
		return asLogin
	case asLogin == nil:
		return fmt.Errorf("%s is permitted as the login to Vault, and so for nothing else", yamltree.Quote(wanted.value))
	}
	return p.check(wanted, covers)
}

// Backup is for writing backups to a place. One below the cluster's own folder needs no permit.
func (p *Set) Backup(to string) error {
	if belowDir := filepath.IsLocal(to) && !strings.Contains(to, ":"); belowDir {
		return nil
	}
	return p.checkExact(permit{kindBackup, to})
}

// Recipient is for encrypting backups to a public key.
func (p *Set) Recipient(key string) error { return p.checkExact(permit{kindRecipient, key}) }

// Retention is for deleting all but the last backups. A shorter interval pushes the old ones out as surely
// as a lower count does.
func (p *Set) Retention(keep int, every lifetime.Duration) error {
	return p.check(permit{kindRetention, fmt.Sprintf("%dx%s", keep, every)}, func(granted string) bool {
		least, _ := parseRetention(granted) // Parse has checked it
		return keep >= least.keep && every >= least.every
	})
}

// retention is how many backups stay, and how far apart they are.
type retention struct {
	keep  int
	every lifetime.Duration
}

func parseRetention(text string) (retention, bool) {
	count, interval, _ := strings.Cut(text, "x")
	keep, countErr := strconv.Atoi(count)
	every, intervalErr := lifetime.Parse(interval)
	return retention{keep, every}, countErr == nil && intervalErr == nil && keep > 0
}

// plainWord matches text that no program takes for a flag, and that a shell takes for one word.
var plainWord = regexp.MustCompile(`^(\w[\w.:/@=+,-]*)?$`)

// PlainWords says why values that come from the hosts must not be given to a permitted command.
func PlainWords(values []string) error {
	for _, value := range values {
		if !plainWord.MatchString(value) || strings.Contains(value, "..") {
			return fmt.Errorf("the command would be given %s, which is not a plain word", yamltree.Quote(value))
		}
	}
	return nil
}
