package clusterfile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
)

// Permits returns those that the file's own applied spec needs. Call it after Resolve. They leave out the secrets of
// its logins, which no applied spec has.
func (c *Cluster) Permits(src Sources) (*permit.Set, error) {
	record, err := c.Record()
	if err != nil {
		return nil, err
	}
	applied, err := ParseRecord(record)
	if err != nil {
		return nil, err
	}
	return permit.Collect(func(asked *permit.Set) error {
		src.Permits = asked
		return applied.Resolve(c.dir, src)
	})
}

// checkReadPermit says why a reference must not be read. A folder's permit covers the files below it.
func (r *resolver) checkReadPermit(ref reference) error {
	if r.Permits == nil {
		return nil
	}
	if ref.env != "" {
		return r.Permits.Env(ref.env, r.forVault)
	}
	path, err := r.Absolute(r.dir, ref.path)
	if err != nil {
		return err
	}
	return r.Permits.File(ref.path, r.forVault, func(granted string) bool {
		place, err := r.Absolute(r.dir, granted)
		return err == nil && within(path, place)
	})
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
			r.report(reference{field: field}, r.Permits.Command(command))
		}
	}
	if address := c.PKI.Vault.Address; address != "" {
		r.report(reference{field: "pki.vault.address"}, r.Permits.Vault(address))
	}
	if c.Backup.Every > 0 {
		r.checkBackupPermits(c.Backup)
	}
}

// checkBackupPermits reports a backup's destination, recipient or retention that has no permit.
func (r *resolver) checkBackupPermits(b operations.Backup) {
	r.report(reference{field: "backup.to"}, r.Permits.Backup(b.To))
	for i, recipient := range b.Recipients {
		r.report(reference{field: fmt.Sprintf("backup.recipients[%d]", i)}, r.Permits.Recipient(recipient))
	}
	if b.Keep != 0 {
		r.report(reference{field: "backup.keep"}, r.Permits.Retention(int(b.Keep), b.Every))
	}
}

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
	return cmp.Or(c.permits.Command(command), permit.PlainWords(values))
}
