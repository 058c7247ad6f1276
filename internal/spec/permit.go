package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"
)

// Permits are what an applied spec may ask of the machine that reads it. Root on a control-plane host
// can edit that spec, so it gets nothing else. A nil *Permits, as for a cluster file, allows everything.
type Permits struct{ granted []permit }

type permit struct{ kind, value string }

// The kinds of permit. Vault's login has its own, so that no spec can have it written to a host.
const (
	permitCommand   = "command"
	permitEnv       = "env"
	permitFile      = "file"
	permitBackup    = "backup"
	permitRecipient = "recipient"
	permitRetention = "retention"
	permitVault     = "vault"
	ofVault         = "vault-"
)

var permitKinds = []string{
	permitCommand, permitEnv, permitFile, permitBackup, permitRecipient, permitRetention, permitVault, ofVault + permitEnv, ofVault + permitFile,
}

// ParsePermits reads words of the form KIND=VALUE.
func ParsePermits(words []string) (*Permits, error) {
	p := &Permits{}
	for _, word := range words {
		kind, value, _ := strings.Cut(word, "=")
		if !slices.Contains(permitKinds, kind) || value == "" {
			return nil, fmt.Errorf("%s is not KIND=VALUE, with one of the kinds %s", quote(word), orList(permitKinds))
		}
		if kind == permitCommand {
			command, err := shellquote.Split(value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", quote(word), err)
			}
			value = commandText(command)
		}
		if kind == permitRetention {
			if _, ok := parseRetention(value); !ok {
				return nil, fmt.Errorf("%s is not retention=KEEPxEVERY, such as retention=30x6h", quote(word))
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
func (p *Permits) check(wanted permit, covers func(granted string) bool) error {
	if p == nil || slices.ContainsFunc(p.granted, func(g permit) bool { return g.kind == wanted.kind && covers(g.value) }) {
		return nil
	}
	flag := "'" + strings.ReplaceAll(wanted.kind+"="+wanted.value, "'", `'\''`) + "'"
	return fmt.Errorf("the applied spec asks for what is not permitted here. If your cluster file does too, add: --permit %s", flag)
}

func (p *Permits) checkExact(wanted permit) error {
	return p.check(wanted, func(granted string) bool { return granted == wanted.value })
}

// permitted is asked before anything is read. A folder's permit covers the files below it.
func (r *resolver) permitted(ref reference) error {
	if r.Permits == nil {
		return nil
	}
	kind, name, covers := permitEnv, ref.env, func(granted string) bool { return granted == ref.env }
	if ref.env == "" {
		path, err := r.absolute(ref.path)
		if err != nil {
			return err
		}
		kind, name, covers = permitFile, ref.path, func(granted string) bool {
			place, err := r.absolute(granted)
			return err == nil && within(path, place)
		}
	}
	isLogin := r.Permits.check(permit{ofVault + kind, name}, covers) == nil
	if isLogin && r.purpose != ofVault {
		return fmt.Errorf("%s is permitted as the login to Vault, and so for nothing else", quote(name))
	}
	return r.Permits.check(permit{r.purpose + kind, name}, covers)
}

// actions notes all that the cluster would have this machine run, write to or log in to without a permit.
func (r *resolver) actions(c *Cluster) {
	commands := map[string][]string{"rollout.gate": c.Rollout.Gate, "reboot.command": c.Reboot.Command}
	for i, step := range c.Repair.Steps {
		commands[fmt.Sprintf("repair.steps[%d].command", i)] = step.Command
		commands[fmt.Sprintf("repair.steps[%d].healthCheck", i)] = step.HealthCheck
	}
	for field, command := range commands {
		if len(command) > 0 {
			r.note(reference{field: field}, r.Permits.checkExact(permit{permitCommand, commandText(command)}))
		}
	}
	if address := c.PKI.Vault.Address; address != "" {
		r.note(reference{field: "pki.vault.address"}, r.Permits.checkExact(permit{permitVault, address}))
	}
	if c.Backup.Every > 0 {
		r.scheduledBackup(c.Backup)
	}
}

// scheduledBackup notes a place, a reader or a removal of old backups that has no permit.
func (r *resolver) scheduledBackup(b Backup) {
	if belowDir := filepath.IsLocal(b.To) && !strings.Contains(b.To, ":"); !belowDir {
		r.note(reference{field: "backup.to"}, r.Permits.checkExact(permit{permitBackup, b.To}))
	}
	for i, recipient := range b.Recipients {
		r.note(reference{field: fmt.Sprintf("backup.recipients[%d]", i)}, r.Permits.checkExact(permit{permitRecipient, recipient}))
	}
	if b.Keep == 0 {
		return
	}
	// A shorter interval pushes the old backups out as surely as a lower count does.
	wanted := permit{permitRetention, fmt.Sprintf("%dx%s", b.Keep, b.Every)}
	r.note(reference{field: "backup.keep"}, r.Permits.check(wanted, func(granted string) bool {
		least, _ := parseRetention(granted) // ParsePermits has checked it
		return int(b.Keep) >= least.keep && b.Every >= least.every
	}))
}

// retention is how many backups stay, and how far apart they are.
type retention struct {
	keep  int
	every Lifetime
}

func parseRetention(text string) (retention, bool) {
	count, interval, _ := strings.Cut(text, "x")
	keep, countErr := strconv.Atoi(count)
	every, intervalErr := parseLifetime(interval)
	return retention{keep, every}, countErr == nil && intervalErr == nil && keep > 0
}

// plainFact is text that no program takes for a flag, and no shell for more than a word.
var plainFact = regexp.MustCompile(`^(\w[\w.:/@=+,-]*)?$`)

// MayRunFor says why a command of the cluster's must not be run for a node. Under
// permits, what it is told about the node comes from the hosts, and must be plain.
func (c *Cluster) MayRunFor(n Node, command []string) error {
	if c.permits == nil {
		return nil
	}
	facts := []string{n.Name, n.Zone, string(n.Role)}
	for _, match := range placeholder.FindAllStringSubmatch(strings.Join(command, "\n"), -1) {
		value, _ := n.fact(match[1], match[2])
		facts = append(facts, value)
	}
	var odd error
	if i := slices.IndexFunc(facts, func(fact string) bool { return !plainFact.MatchString(fact) || strings.Contains(fact, "..") }); i >= 0 {
		odd = fmt.Errorf("the command would be given %s, which is not a plain word", quote(facts[i]))
	}
	return cmp.Or(c.permits.checkExact(permit{permitCommand, commandText(command)}), odd)
}
