package convert

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// ansibleLogin takes the older names first, which win in Ansible too.
func ansibleLogin(vars input.Variables) login {
	return login{
		host: vars.Get("ansible_ssh_host", "ansible_host"),
		port: vars.Get("ansible_ssh_port", "ansible_port"),
		user: vars.Get("ansible_ssh_user", "ansible_user"),
		key:  vars.Get("ansible_ssh_private_key_file", "ansible_private_key_file"),
	}
}

// findBastion returns the first host of the group bastion, or else the host of that name, or nil.
func findBastion(hosts []*input.Host) *input.Host {
	return cmp.Or(
		lists.Find(hosts, func(h *input.Host) bool { return h.In("bastion") }),
		lists.Find(hosts, func(h *input.Host) bool { return h.Name == "bastion" }))
}

// kubesprayBastion goes through the bastion, as kubespray does.
func (c *conversion) kubesprayBastion(n *clusterfile.Node, bastion *input.Host) {
	c.jump(n, bastion.Name, ansibleLogin(bastion.Variables()))
	if n.SSH.Jump == nil {
		return
	}
	for _, m := range bastion.Mentions {
		m.ConsumeEmpty()
	}
}

var jumpOption = regexp.MustCompile(`^-(?:J|o(?i:ProxyJump)[= ])(.*)$`)

// sshArguments carries the jump hosts among ssh's arguments.
func (c *conversion) sshArguments(n *clusterfile.Node, arguments *input.Value) {
	const reason = "of ssh's options only the first ProxyJump is carried over; see ssh.jump"
	words := shellWords(arguments.Text())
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
		arguments.Refuse(reason)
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
