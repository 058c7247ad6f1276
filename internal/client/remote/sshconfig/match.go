package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

func (l *lookup) matchHost(d directive) (bool, error) {
	patterns, err := d.words()
	if l.final {
		return matches(patterns, l.hostName()), err
	}
	return matches(patterns, l.Alias), err
}

// onlyWildcards leaves * and ? their meaning.
var onlyWildcards = strings.NewReplacer(`\`, `\\`, `[`, `\[`)

// matches says whether name fits one of the patterns, and none that starts with !.
func matches(patterns []string, name string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		fits, _ := path.Match(onlyWildcards.Replace(pattern), name) // no pattern is malformed once escaped
		if fits && negated {
			return false
		}
		found = found || fits
	}
	return found
}

// verdict is whether a block's lines apply.
type verdict struct {
	applies bool
	// doubt, unless nil, says why they only may.
	doubt error
}

// match judges a Match line in a file about which there may be a doubt already. A criterion that only OpenSSH
// can judge, such as version, leaves a doubt unless another one fails. No command runs once there is a doubt.
func (l *lookup) match(ctx context.Context, d directive, doubt error) (verdict, error) {
	words, err := d.words()
	if err != nil {
		return verdict{}, err
	}
	applies := true
	for len(words) > 0 {
		criterion, value, hasValue := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		bare := criterion == "all" || criterion == "final" || criterion == "canonical"
		if !bare && !hasValue && len(words) > 0 {
			value, words, hasValue = words[0], words[1:], true
		}
		holds, known := l.holds(criterion, value)
		switch {
		case criterion == "exec" && hasValue && applies && doubt == nil:
			if holds, err = l.succeeds(ctx, d, value); err != nil {
				return verdict{}, err
			}
		case !known || !bare && !hasValue:
			condition := strings.TrimSpace(criterion + " " + value)
			doubt = cmp.Or(doubt, d.errorf("Slipway cannot judge %s. "+
				"Keep this host out of the block, or give the setting in the cluster file", condition))
			continue
		}
		applies = applies && holds != negated
	}
	return verdict{applies, doubt}, nil
}

// holds judges any criterion but exec.
func (l *lookup) holds(criterion, value string) (holds, known bool) {
	switch criterion {
	case "all":
		return true, true
	case "final", "canonical":
		l.wantsFinal = l.wantsFinal || criterion == "final"
		return l.final, true
	case "host":
		return matches(strings.Split(strings.ToLower(value), ","), l.hostName()), true
	case "originalhost":
		return matches(strings.Split(strings.ToLower(value), ","), strings.ToLower(l.Alias)), true
	case "user":
		return matches(strings.Split(value, ","), l.user()), true
	case "localuser":
		return matches(strings.Split(value, ","), l.LocalUser), true
	case "tagged":
		tag, _ := l.first("tag")
		return tag == value || tag != "" && matches(strings.Split(value, ","), tag), true
	case "localnetwork":
		return onNetwork(strings.Split(value, ","))
	}
	return false, false
}

// onNetwork says whether an interface of this machine that is up has an address in one of the networks.
func onNetwork(networks []string) (on, known bool) {
	own, err := localAddresses()
	if err != nil {
		return false, false
	}
	for _, text := range networks {
		network, err := netip.ParsePrefix(text)
		if addr, notAddress := netip.ParseAddr(text); notAddress == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return false, false
		}
		on = on || slices.ContainsFunc(own, network.Contains)
	}
	return on, true
}

func localAddresses() ([]netip.Addr, error) {
	links, err := net.Interfaces()
	var own []netip.Addr
	for _, link := range links {
		addrs, err := link.Addrs()
		if err != nil {
			return nil, err
		}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil && link.Flags&net.FlagUp != 0 {
				own = append(own, prefix.Addr())
			}
		}
	}
	return own, err
}

func (l *lookup) succeeds(ctx context.Context, d directive, command string) (bool, error) {
	command = l.expand(d, command, true)
	if l.err != nil {
		return false, l.err
	}
	err := Command(ctx, command).Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return false, d.errorf("%w", err)
	}
	return err == nil, context.Cause(ctx)
}

// Command returns a command line of the configuration, for the user's shell to run.
func Command(ctx context.Context, line string) *exec.Cmd {
	return exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", line)
}
