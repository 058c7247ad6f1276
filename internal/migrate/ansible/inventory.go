// Package ansible reads Ansible's inventories: their hosts and groups, and which variables win for a host. It works on
// YAML nodes without aliases, so that a caller can tell where each value came from. It does no I/O of its own.
package ansible

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// Inventory is Ansible's hosts and groups.
type Inventory struct {
	// Hosts are in the order of their first mention.
	Hosts     []*Host
	Groups    map[string]*Group
	hostNamed map[string]*Host
	// mentions bounds the work of expanding ranges.
	mentions int
}

// Layers are the mappings that give a host or a group variables, the weakest first.
type Layers struct{ Inline, Files []*yaml.Node }

// Group is a group of hosts.
type Group struct {
	Name string
	// Entries are what the inventory has under the group's name.
	Entries []*yaml.Node
	parents []*Group
	Layers
}

// Host is one host, after ranges are expanded.
type Host struct {
	Name     string
	Mentions []Mention
	// groups has each group that the host is in, directly or not, with its distance from all.
	groups map[*Group]int
	Layers
}

// Mention is a host's entry in a group. The hosts of a range share one.
type Mention struct {
	Entry *yaml.Node
	Group *Group
	// Port is set if the entry is NAME:PORT.
	Port string
}

// Error is a fault of an inventory. It quotes no value, since inventories hold passwords.
type Error struct {
	At     *yaml.Node
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.At.Line, e.Reason) }

func errorf(at *yaml.Node, format string, args ...any) error {
	return &Error{at, fmt.Sprintf(format, args...)}
}

// Group returns the group of a name, which it adds if there is none.
func (inv *Inventory) Group(name string) *Group {
	if inv.Groups[name] == nil {
		inv.Groups[name] = &Group{Name: name}
	}
	return inv.Groups[name]
}

// Read reads an inventory in YAML, or the result of ReadINI. Its error is an *Error or a *LoopError.
func Read(root *yaml.Node) (*Inventory, error) {
	inv := &Inventory{Groups: map[string]*Group{}, hostNamed: map[string]*Host{}}
	for name, entry := range entries(root) {
		if err := inv.readGroup(inv.Group(name), entry); err != nil {
			return nil, err
		}
	}
	depths := map[*Group]int{}
	for _, name := range slices.Sorted(maps.Keys(inv.Groups)) {
		if !inv.Groups[name].measure(depths) {
			return nil, &LoopError{name}
		}
	}
	for _, h := range inv.Hosts {
		h.groups = map[*Group]int{inv.Group("all"): 0}
		for _, m := range h.Mentions {
			h.join(m.Group, depths)
		}
	}
	return inv, nil
}

// LoopError names a group that is below itself, or below one that is.
type LoopError struct{ Group string }

func (e *LoopError) Error() string {
	return "the group " + e.Group + " has a loop among the groups above it"
}

func (inv *Inventory) readGroup(g *Group, entry *yaml.Node) error {
	g.Entries, g.Inline = append(g.Entries, entry), append(g.Inline, get(entry, "vars"))
	hosts := get(entry, "hosts")
	if !isMappingOrEmpty(hosts) {
		return errorf(hosts, "must be a mapping with a key for each host")
	}
	for pattern, vars := range entries(hosts) {
		if err := inv.readHosts(pattern, Mention{Entry: vars, Group: g}); err != nil {
			return err
		}
	}
	for name, below := range entries(get(entry, "children")) {
		child := inv.Group(name)
		if !slices.Contains(child.parents, g) {
			child.parents = append(child.parents, g)
		}
		if err := inv.readGroup(child, below); err != nil {
			return err
		}
	}
	return nil
}

// maxMentions lets the largest cluster have each host in twenty groups.
const maxMentions = 20 * clusterfile.MaxNodes

var (
	hostWithPort = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])+):(\d+)$`)
	hostRange    = regexp.MustCompile(`\[(\d*|[a-zA-Z]):(\d+|[a-zA-Z])(?::(\d+))?\]`)
)

func (inv *Inventory) readHosts(pattern string, m Mention) error {
	if !isMappingOrEmpty(m.Entry) {
		return errorf(m.Entry, "must be empty, or a mapping of variables such as ansible_host")
	}
	if len(pattern) > validation.DNS1123SubdomainMaxLength {
		return errorf(m.Entry, "a host's name, with its ranges, has at most %d characters", validation.DNS1123SubdomainMaxLength)
	}
	if parts := hostWithPort.FindStringSubmatch(pattern); parts != nil {
		if port, err := strconv.ParseUint(parts[2], 10, 16); err != nil || port == 0 {
			return errorf(m.Entry, "the port must be from 1 to 65535")
		}
		pattern, m.Port = parts[1], parts[2]
	}
	for pending := []string{pattern}; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if inv.mentions++; inv.mentions+len(pending) > maxMentions {
			return errorf(m.Entry, "the inventory has too many hosts: its groups may have %d entries in all", maxMentions)
		}
		if strings.Contains(name, "[") {
			names := expandRange(name)
			if names == nil {
				return errorf(m.Entry, "a range is [1:3], [01:10], [a:c] or [1:9:2], with at most %d hosts", clusterfile.MaxNodes)
			}
			pending = append(pending, names...)
			continue
		}
		if strings.Count(name, ":") == 1 { // an IPv6 address has more
			return errorf(m.Entry, "the port must be from 1 to 65535")
		}
		if inv.hostNamed[name] == nil {
			inv.hostNamed[name] = &Host{Name: name}
			inv.Hosts = append(inv.Hosts, inv.hostNamed[name])
		}
		h := inv.hostNamed[name]
		h.Mentions, h.Inline = append(h.Mentions, m), append(h.Inline, m.Entry)
	}
	return nil
}

// expandRange expands the first range of a name. It returns nil if that is no range.
func expandRange(name string) []string {
	parts := hostRange.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	before, after, _ := strings.Cut(name, parts[0])
	start, end := cmp.Or(parts[1], "0"), parts[2]
	step, _ := strconv.Atoi(cmp.Or(parts[3], "1"))
	from, fromErr := strconv.Atoi(start)
	to, toErr := strconv.Atoi(end)
	show := strconv.Itoa
	switch {
	case fromErr != nil && toErr != nil:
		const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
		from, to = strings.Index(letters, start), strings.Index(letters, end)
		show = func(i int) string { return letters[i : i+1] }
	case fromErr != nil || toErr != nil:
		return nil
	case len(start) > 1 && start[0] == '0':
		show = func(i int) string { return fmt.Sprintf("%0*d", len(start), i) }
	}
	if step < 1 || from < 0 || to < from || (to-from)/step >= clusterfile.MaxNodes {
		return nil
	}
	var names []string
	for i := range (to-from)/step + 1 {
		names = append(names, before+show(from+i*step)+after)
	}
	return names
}

// measure notes the group's longest distance from all, and returns false if there is a loop.
func (g *Group) measure(depths map[*Group]int) bool {
	const measuring = -1
	if depth, ok := depths[g]; ok {
		return depth != measuring
	}
	depths[g] = measuring
	depth := 1
	if g.Name == "all" {
		depth = 0
	}
	for _, parent := range g.parents {
		if !parent.measure(depths) {
			return false
		}
		depth = max(depth, depths[parent]+1)
	}
	depths[g] = depth
	return true
}

func (h *Host) join(g *Group, depths map[*Group]int) {
	if _, ok := h.groups[g]; ok {
		return
	}
	h.groups[g] = max(depths[g], 1)
	for _, parent := range g.parents {
		h.join(parent, depths)
	}
}

// Join adds the host to a group, as a playbook does while it runs.
func (h *Host) Join(g *Group) { h.join(g, nil) }

// In reports whether the host is in one of the groups, directly or not.
func (h *Host) In(names ...string) bool {
	for g := range h.groups {
		if slices.Contains(names, g.Name) {
			return true
		}
	}
	return false
}
