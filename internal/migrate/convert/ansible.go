package convert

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

// inventory is Ansible's hosts and groups.
type inventory struct {
	// hosts are in the order of their first mention.
	hosts      []*host
	hostNamed  map[string]*host
	groupNamed map[string]*group
	// mentions bounds the work of expanding ranges.
	mentions int
}

// layers are the mappings that give a host or a group variables, the weakest first.
type layers struct{ inline, files []*value }

type group struct {
	name    string
	parents []*group
	layers
}

type host struct {
	name     string
	mentions []mention
	// groups has each group that the host is in, directly or not, with its distance from all.
	groups map[*group]int
	layers
}

// mention is a host's entry in a group.
type mention struct {
	*value
	group *group
}

func (inv *inventory) group(name string) *group {
	if inv.groupNamed[name] == nil {
		put(&inv.groupNamed, name, &group{name: name})
	}
	return inv.groupNamed[name]
}

func readInventory(root *value) (*inventory, error) {
	root.ansible = true
	inv := &inventory{}
	for _, entry := range root.keys() {
		if err := inv.readGroup(entry); err != nil {
			return nil, err
		}
	}
	depths := map[*group]int{}
	for _, name := range slices.Sorted(maps.Keys(inv.groupNamed)) {
		if !inv.groupNamed[name].measure(depths) {
			return nil, root.errorf("the group %s has a loop among the groups above it", showKey(name))
		}
	}
	for _, h := range inv.hosts {
		h.groups = map[*group]int{inv.group("all"): 0}
		for _, m := range h.mentions {
			h.join(m.group, depths)
		}
	}
	return inv, nil
}

func (inv *inventory) readGroup(entry *value) error {
	g := inv.group(entry.key)
	entry.consumeEmpty()
	for _, key := range []string{"hosts", "vars", "children"} {
		entry.get(key).consumeEmpty()
	}
	g.inline = append(g.inline, entry.get("vars"))
	if hosts := entry.get("hosts"); hosts.given() && !hosts.is(yaml.MappingNode) {
		return hosts.errorf("must be a mapping with a key for each host")
	}
	for _, pattern := range entry.get("hosts").keys() {
		if err := inv.readHosts(mention{pattern, g}); err != nil {
			return err
		}
	}
	for _, child := range entry.get("children").keys() {
		inv.group(child.key).parents = appendNew(inv.group(child.key).parents, g)
		if err := inv.readGroup(child); err != nil {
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

func (inv *inventory) readHosts(m mention) error {
	if m.given() && !m.is(yaml.MappingNode) {
		return m.errorf("must be empty, or a mapping of variables such as ansible_host")
	}
	pattern := m.key
	if len(pattern) > validation.DNS1123SubdomainMaxLength {
		return m.errorf("a host's name, with its ranges, has at most %d characters", validation.DNS1123SubdomainMaxLength)
	}
	if parts := hostWithPort.FindStringSubmatch(pattern); parts != nil {
		if _, ok := parsePort(parts[2]); !ok {
			return m.errorf("the port must be from 1 to 65535")
		}
		pattern = parts[1]
		m.addPort(parts[2])
	}
	for pending := []string{pattern}; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if inv.mentions++; inv.mentions+len(pending) > maxMentions {
			return m.errorf("the inventory has too many hosts: its groups may have %d entries in all", maxMentions)
		}
		if strings.Contains(name, "[") {
			names := expandRange(name)
			if names == nil {
				return m.errorf("a range is [1:3], [01:10], [a:c] or [1:9:2], with at most %d hosts", clusterfile.MaxNodes)
			}
			pending = append(pending, names...)
			continue
		}
		if strings.Count(name, ":") == 1 { // an IPv6 address has more
			return m.errorf("the port must be from 1 to 65535")
		}
		if inv.hostNamed[name] == nil {
			put(&inv.hostNamed, name, &host{name: name})
			inv.hosts = append(inv.hosts, inv.hostNamed[name])
		}
		h := inv.hostNamed[name]
		h.mentions, h.inline = append(h.mentions, m), append(h.inline, m.value)
	}
	return nil
}

// tagPort marks the variable that NAME:PORT stands for.
const tagPort = "port"

// addPort makes the port the weakest of the entry's variables.
func (m mention) addPort(text string) {
	port := m.asMapping().add("ansible_port", m.line)
	port.tag, port.scalar = tagPort, text
	m.children = slices.Insert(m.children[:port.index], 0, port)
	for i, child := range m.children {
		child.index = i
	}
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
func (g *group) measure(depths map[*group]int) bool {
	const measuring = -1
	if depth, ok := depths[g]; ok {
		return depth != measuring
	}
	depths[g] = measuring
	depth := 1
	if g.name == "all" {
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

func (h *host) join(g *group, depths map[*group]int) {
	if _, ok := h.groups[g]; ok {
		return
	}
	h.groups[g] = max(depths[g], 1)
	for _, parent := range g.parents {
		h.join(parent, depths)
	}
}

func (h *host) in(names ...string) bool {
	for g := range h.groups {
		if slices.Contains(names, g.name) {
			return true
		}
	}
	return false
}

// priority orders groups of the same depth. Ansible takes it only from the inventory itself.
func (g *group) priority() int {
	priority := 1
	for _, layer := range g.inline {
		if n, err := strconv.Atoi(layer.get("ansible_group_priority").text()); err == nil {
			priority = n
			consume(layer.get("ansible_group_priority"))
		}
	}
	return priority
}

// variables are those of one host, by name.
type variables map[string]*value

// variables follows Ansible's precedence: groups in the inventory, group_vars, the
// host in the inventory, host_vars. A child group wins over its parent, then the
// higher priority, then the later name. A mapping is replaced, not merged.
func (h *host) variables() variables {
	groups := slices.SortedFunc(maps.Keys(h.groups), func(a, b *group) int {
		return cmp.Or(h.groups[a]-h.groups[b], cmp.Compare(a.priority(), b.priority()), strings.Compare(a.name, b.name))
	})
	var inline, files []*value
	for _, g := range groups {
		inline, files = append(inline, g.inline...), append(files, g.files...)
	}
	vars := variables{}
	for _, layer := range slices.Concat(inline, files, h.inline, h.files) {
		for _, v := range layer.keys() {
			weaker := vars[v.key]
			if v.tag == tagPort && layer != h.mentions[0].value {
				if weaker.text() == v.text() {
					consume(v)
				}
				v.explain("Ansible takes a port only from the first entry of a host")
				continue
			}
			if weaker != nil && weaker.hint == "" {
				weaker.explain(overriddenBy(v))
			}
			vars[v.key] = v
		}
	}
	return vars
}

func isTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%")
}

var reference = regexp.MustCompile(`^\{\{\s*(\w+)\s*\}\}$`)

// get returns the first of the variables that is set, or nil. Of templates, it
// follows only one that is nothing but another variable.
func (vars variables) get(names ...string) *value {
	var v *value
	for _, name := range names {
		v = cmp.Or(v, vars[name])
	}
	var chain []*value
	for target := v; target != nil && !slices.Contains(chain, target); {
		parts := reference.FindStringSubmatch(target.text())
		if parts == nil {
			for _, referrer := range chain {
				target.referrers = appendNew(target.referrers, referrer)
			}
			return target
		}
		chain, target = append(chain, target), vars[parts[1]]
	}
	return v
}
