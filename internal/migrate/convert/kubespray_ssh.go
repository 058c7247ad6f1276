package convert

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// login takes the older names first, which win in Ansible too.
func (vars variables) login() login {
	return login{
		host: vars.get("ansible_ssh_host", "ansible_host"),
		port: vars.get("ansible_ssh_port", "ansible_port"),
		user: vars.get("ansible_ssh_user", "ansible_user"),
		key:  vars.get("ansible_ssh_private_key_file", "ansible_private_key_file"),
	}
}

// bastion returns the first host of the group bastion, or else the host of that name, or nil.
func (inv *inventory) bastion() *host {
	if i := slices.IndexFunc(inv.hosts, func(h *host) bool { return h.In("bastion") }); i >= 0 {
		return inv.hosts[i]
	}
	return inv.hostNamed["bastion"]
}

// kubesprayBastion goes through the bastion, as kubespray does.
func (c *conversion) kubesprayBastion(n *clusterfile.Node, bastion *host) {
	c.jump(n, bastion.name, bastion.variables().login())
	if n.SSH.Jump == nil {
		return
	}
	for _, m := range bastion.mentions {
		m.consumeEmpty()
	}
}

var jumpOption = regexp.MustCompile(`^-(?:J|o(?i:ProxyJump)[= ])(.*)$`)

// sshArguments carries the jump hosts among ssh's arguments.
func (c *conversion) sshArguments(n *clusterfile.Node, arguments *value) {
	const reason = "of ssh's options only the first ProxyJump is carried over; see ssh.jump"
	words := shellWords(arguments.text())
	var chain string
	others := false
	for i := 0; i < len(words); i++ {
		word := words[i]
		if (word == "-J" || word == "-o") && i+1 < len(words) {
			i++
			word += words[i]
		}
		// ssh takes the first that it is given.
		if m := jumpOption.FindStringSubmatch(word); m != nil && chain == "" {
			chain = m[1]
		} else {
			others = true
		}
	}
	jumps := readJumps(chain)
	if jumps != nil {
		c.set(only(n), func(s *clusterfile.Settings) { s.SSH.Jump = jumps }, arguments)
	}
	if jumps == nil || others {
		arguments.refuse(reason)
	}
}

// readJumps reads "[user@]host[:port],...", and returns nil for anything else.
func readJumps(chain string) clusterfile.Jumps {
	var jumps clusterfile.Jumps
	for hop := range strings.SplitSeq(chain, ",") {
		u, err := url.Parse("ssh://" + strings.TrimPrefix(hop, "ssh://"))
		if err != nil || u.Hostname() == "" || hop == "none" {
			return nil
		}
		port, ok := parsePort(cmp.Or(u.Port(), "22"))
		if !ok {
			return nil
		}
		jumps = append(jumps, clusterfile.SSH{Host: u.Hostname(), Port: port, User: u.User.Username()})
	}
	return jumps
}
