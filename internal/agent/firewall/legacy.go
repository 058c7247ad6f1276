package firewall

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

const commandTimeout = 20 * time.Second

// legacyLists names, for each program, the file in which the kernel lists the tables in use.
var legacyLists = []struct{ program, file string }{
	{"iptables", "/proc/net/ip_tables_names"},
	{"ip6tables", "/proc/net/ip6_tables_names"},
}

func listedTables(file string) []string {
	names, _ := os.ReadFile(file) // without the module there are none
	return strings.Fields(string(names))
}

// legacy is a table of the kernel's older interface, which only the host's own iptables can work.
type legacy struct {
	program, table string
	found          []nft.FoundChain
	// specs has each chain's rules as iptables prints them. A rule's handle is its number there.
	specs map[string][][]string
}

func legacyTables() (all []table, err error) {
	for _, list := range legacyLists {
		for _, name := range listedTables(list.file) {
			// An iptables that knows only this interface has no second name.
			program, missing := exec.LookPath(list.program + "-legacy")
			if missing != nil {
				program, missing = exec.LookPath(list.program)
			}
			if missing != nil {
				continue // then nothing on the host has put a rule there
			}
			t := &legacy{program: program, table: name}
			listing, listErr := t.run("--list-rules")
			if listErr == nil {
				listErr = t.parse(listing)
			}
			if err = errors.Join(err, listErr); listErr == nil {
				all = append(all, t)
			}
		}
	}
	return all, err
}

func (t *legacy) run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, t.program, append([]string{"--wait", "--table", t.table}, args...)...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(out), nil
}

func (t *legacy) parse(listing string) error {
	t.specs = map[string][][]string{}
	for line := range strings.Lines(listing) {
		// iptables escapes an apostrophe within double quotes, where a shell would keep the backslash.
		words, err := shellquote.Split(strings.ReplaceAll(line, `\'`, `'`))
		if err != nil || len(words) < 2 {
			return fmt.Errorf("%s printed %q", t.program, line)
		}
		chain := nft.FoundChain{ChainID: nft.ChainID{Name: words[1]}}
		switch words[0] {
		case "-P":
			chain.Hook, chain.NAT = nft.Hook(strings.ToLower(chain.Name)), t.table == "nat"
			chain.PolicyDrops = slices.Contains(words[2:], "DROP")
			if t.table == "raw" || t.table == "mangle" {
				chain.Priority = MarkPriority - 1 // both come before any mark
			}
			t.found = append(t.found, chain)
		case "-N":
			t.found = append(t.found, chain)
		case "-A":
			t.specs[chain.Name] = append(t.specs[chain.Name], words[2:])
		}
	}
	return nil
}

func (t *legacy) String() string { return fmt.Sprintf("the table %s of %s", t.table, t.program) }

func (t *legacy) name() string { return t.table }

func (t *legacy) chains() []nft.FoundChain { return t.found }

func (t *legacy) rules(chain string) ([]nft.FoundRule, error) {
	var rules []nft.FoundRule
	for i, spec := range t.specs[chain] {
		rule := t.describe(spec)
		rule.Handle = uint64(i + 1)
		rules = append(rules, rule)
	}
	return rules, nil
}

var legacyVerdicts = map[string]nft.Verdict{"ACCEPT": nft.Accepts, "DROP": nft.Drops, "REJECT": nft.Drops, "RETURN": nft.Returns}

// describe relies on the order in which iptables prints a rule: its matches, and then its target and the target's options.
func (t *legacy) describe(words []string) (rule nft.FoundRule) {
	for len(words) > 1 {
		switch {
		case len(words) > 3 && slices.Equal(words[:3], []string{"-m", "comment", "--comment"}):
			rule.Comment, words = words[3], words[4:]
		case words[0] == "-g":
			rule.Verdict, rule.Target = nft.GoesTo, words[1]
			return rule
		case words[0] == "-j" && slices.ContainsFunc(t.found, func(c nft.FoundChain) bool { return c.Name == words[1] }):
			rule.Verdict, rule.Target = nft.Jumps, words[1]
			return rule
		case words[0] == "-j":
			rule.Verdict = legacyVerdicts[words[1]]
			return rule
		default:
			rule.Conditional, words = true, words[1:]
		}
	}
	return rule
}

// edit deletes by content, since a number could by then be another rule's.
func (t *legacy) edit(chain string, remove []nft.FoundRule, at *place) error {
	var commands [][]string
	for _, r := range remove {
		commands = append(commands, append([]string{"--delete", chain}, t.specs[chain][r.Handle-1]...))
	}
	if at != nil {
		where := []string{"--append", chain}
		if at.before != 0 {
			gone := slices.DeleteFunc(slices.Clone(remove), func(r nft.FoundRule) bool { return r.Handle > at.before })
			where = []string{"--insert", chain, strconv.Itoa(int(at.before) - len(gone))}
		}
		mark := fmt.Sprintf("%#x/%#[1]x", Mark)
		commands = append(commands, append(where, "-m", "mark", "--mark", mark, "-m", "comment", "--comment", comment, "-j", "ACCEPT"))
	}
	return t.runAll(commands)
}

func (t *legacy) deleteChains(names []string) error {
	var commands [][]string
	for _, verb := range []string{"--flush", "--delete-chain"} {
		for _, name := range names {
			commands = append(commands, []string{verb, name})
		}
	}
	return t.runAll(commands)
}

func (t *legacy) runAll(commands [][]string) error {
	for _, args := range commands {
		if _, err := t.run(args...); err != nil {
			return err
		}
	}
	return nil
}
