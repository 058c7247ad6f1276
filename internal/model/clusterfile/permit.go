package clusterfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Permits are what an applied spec may ask of the machine that reads it. Root on a control-plane host
// can edit that spec, so it gets nothing else. A nil *Permits, as for a cluster file, allows everything.
type Permits struct{ granted []permit }

type permit struct{ kind, value string }

// The kinds of permit. Vault's login has its own, so that no spec can have it written to a host.
const (
	permitCommand     = "command"
	permitEnv         = "env"
	permitFile        = "file"
	permitBackup      = "backup"
	permitRecipient   = "recipient"
	permitRetention   = "retention"
	permitVault       = "vault"
	vaultPermitPrefix = "vault-"
)

var permitKinds = []string{
	permitCommand, permitEnv, permitFile, permitBackup, permitRecipient, permitRetention, permitVault, vaultPermitPrefix + permitEnv, vaultPermitPrefix + permitFile,
}

// ParsePermits reads words of the form KIND=VALUE.
func ParsePermits(words []string) (*Permits, error) {
	p := &Permits{}
	for _, word := range words {
		kind, value, _ := strings.Cut(word, "=")
		if !slices.Contains(permitKinds, kind) || value == "" {
			return nil, fmt.Errorf("%s is not KIND=VALUE, with one of the kinds %s", yamltree.Quote(word), yamltree.OrList(permitKinds))
		}
		if kind == permitCommand {
			command, err := shellquote.Split(value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", yamltree.Quote(word), err)
			}
			value = commandText(command)
		}
		if kind == permitRetention {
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

// checkReadPermit says why a reference must not be read. A folder's permit covers the files below it.
func (r *resolver) checkReadPermit(ref reference) error {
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
	isLogin := r.Permits.check(permit{vaultPermitPrefix + kind, name}, covers) == nil
	if isLogin && r.permitPrefix != vaultPermitPrefix {
		return fmt.Errorf("%s is permitted as the login to Vault, and so for nothing else", yamltree.Quote(name))
	}
	return r.Permits.check(permit{r.permitPrefix + kind, name}, covers)
}

// checkActionPermits reports each command, backup setting and login to Vault that the cluster asks of
// this machine without a permit.
func (r *resolver) checkActionPermits(c *Cluster) {
	commands := map[string][]string{"rollout.gate": c.Rollout.Gate, "reboot.command": c.Reboot.Command}
	for i, step := range c.Repair.Steps {
		commands[fmt.Sprintf("repair.steps[%d].command", i)] = step.Command
		commands[fmt.Sprintf("repair.steps[%d].healthCheck", i)] = step.HealthCheck
	}
	for field, command := range commands {
		if len(command) > 0 {
			r.report(reference{field: field}, r.Permits.checkExact(permit{permitCommand, commandText(command)}))
		}
	}
	if address := c.PKI.Vault.Address; address != "" {
		r.report(reference{field: "pki.vault.address"}, r.Permits.checkExact(permit{permitVault, address}))
	}
	if c.Backup.Every > 0 {
		r.checkBackupPermits(c.Backup)
	}
}

// checkBackupPermits reports a backup's destination, recipient or retention that has no permit.
func (r *resolver) checkBackupPermits(b Backup) {
	if belowDir := filepath.IsLocal(b.To) && !strings.Contains(b.To, ":"); !belowDir {
		r.report(reference{field: "backup.to"}, r.Permits.checkExact(permit{permitBackup, b.To}))
	}
	for i, recipient := range b.Recipients {
		r.report(reference{field: fmt.Sprintf("backup.recipients[%d]", i)}, r.Permits.checkExact(permit{permitRecipient, recipient}))
	}
	if b.Keep == 0 {
		return
	}
	// A shorter interval pushes the old backups out as surely as a lower count does.
	wanted := permit{permitRetention, fmt.Sprintf("%dx%s", b.Keep, b.Every)}
	r.report(reference{field: "backup.keep"}, r.Permits.check(wanted, func(granted string) bool {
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

// plainWord matches text that no program takes for a flag, and that a shell takes for one word.
var plainWord = regexp.MustCompile(`^(\w[\w.:/@=+,-]*)?$`)

// MayRunFor says why a command of the cluster's must not be run for a node. Under
// permits, what it is told about the node comes from the hosts, and must be plain.
func (c *Cluster) MayRunFor(n Node, command []string) error {
	if c.permits == nil {
		return nil
	}
	values := []string{n.Name, n.Zone, string(n.Role)}
	for _, match := range placeholder.FindAllStringSubmatch(strings.Join(command, "\n"), -1) {
		value, _ := n.placeholderValue(match[1], match[2])
		values = append(values, value)
	}
	var notPlain error
	isUnsafe := func(value string) bool { return !plainWord.MatchString(value) || strings.Contains(value, "..") }
	if i := slices.IndexFunc(values, isUnsafe); i >= 0 {
		notPlain = fmt.Errorf("the command would be given %s, which is not a plain word", yamltree.Quote(values[i]))
	}
	return cmp.Or(c.permits.checkExact(permit{permitCommand, commandText(command)}), notPlain)
}
