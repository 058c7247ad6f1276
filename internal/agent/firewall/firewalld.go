package firewall

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/command"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// From 2.2 on, firewalld has the kernel keep all other programs out of its table. It is therefore asked to make the
// opening itself, as a zone that accepts marked packets. A zone can match a mark only through a set of addresses and
// marks, and for IPv6 such a set takes no ranges. So the zone is for IPv4 alone.

const (
	zoneName = "slipway"
	zoneFile = "/etc/firewalld/zones/" + zoneName + ".xml"
	setFile  = "/etc/firewalld/ipsets/" + zoneName + ".xml"
	// zoneRetry spaces out the attempts, each of which runs firewall-cmd several times.
	zoneRetry = 10 * time.Second
)

var firewalldTable = nft.TableID{Family: nft.Both, Name: "firewalld"}

var (
	errUnsaved = errors.New("firewalld must be reloaded, which would lose what differs from its permanent configuration. " +
		"Run firewall-cmd --runtime-to-permanent, or firewall-cmd --reload")
	errIPv6 = errors.New("firewalld lets no other program add a rule for IPv6. " +
		"Set NftablesTableOwner=no in /etc/firewalld/firewalld.conf, and restart it")
)

// Zone keeps the opening in a firewalld that owns its table.
type Zone struct {
	// NeedsIPv6 says that the cluster has traffic of that family.
	NeedsIPv6 bool

	failedAt time.Time
	failure  error
}

// Keep adds the zone if firewalld needs it and lacks it.
func (z *Zone) Keep(ctx context.Context) (added bool, err error) {
	if owned, err := firewalldTable.Owned(); err != nil || !owned {
		return false, err
	}
	loaded, err := zoneIsLoaded()
	switch {
	case err != nil:
		return false, err
	case loaded && z.NeedsIPv6:
		return false, errIPv6
	case loaded:
		return false, nil
	case time.Since(z.failedAt) < zoneRetry:
		return false, z.failure
	}
	if z.failure = addZone(ctx); z.failure == nil {
		if loaded, err = zoneIsLoaded(); loaded {
			return true, nil
		}
		z.failure = errors.Join(errors.New("firewalld has not loaded "+zoneFile), err)
	}
	z.failedAt = time.Now()
	return false, z.failure
}

func zoneIsLoaded() (bool, error) {
	rules, err := nft.ChainID{Table: firewalldTable, Name: "filter_IN_" + zoneName}.Rules()
	return len(rules) > 0, err
}

func addZone(ctx context.Context) error {
	// The set comes first, since firewalld refuses a configuration that names an unknown one.
	for _, f := range []agentapi.File{{Path: setFile, Content: setXML()}, {Path: zoneFile, Content: []byte(zoneXML)}} {
		if err := os.MkdirAll(filepath.Dir(f.Path), 0o750); err != nil {
			return err
		}
		if err := hostfs.WriteFile(f.Path, f.Content, 0o644); err != nil {
			return err
		}
	}
	return reloadFirewalld(ctx)
}

// removeZone leaves a zone that cannot be unloaded safely to firewalld's next reload. Without marks it matches nothing.
func removeZone(ctx context.Context) error {
	if !hostfs.Exists(setFile) {
		return nil
	}
	if err := errors.Join(hostfs.RemoveDurably(zoneFile), hostfs.RemoveDurably(setFile)); err != nil {
		return err
	}
	if loaded, err := zoneIsLoaded(); err != nil || !loaded {
		return err
	}
	if err := reloadFirewalld(ctx); !errors.Is(err, errUnsaved) {
		return err
	}
	return nil
}

const zoneXML = `<?xml version="1.0" encoding="utf-8"?>
<zone target="ACCEPT">
  <description>` + comment + `</description>
  <source ipset="` + zoneName + `"/>
</zone>
`

// setXML has every address with every mark that the cluster's packets can have, since a set compares the whole mark.
func setXML() []byte {
	const portmapMark, proxyMark = 0x2000, 0x4000
	text := []byte(`<?xml version="1.0" encoding="utf-8"?>` + "\n" + `<ipset type="hash:ip,mark">` + "\n")
	for _, half := range []string{"0.0.0.0/1", "128.0.0.0/1"} { // firewalld takes no /0
		for _, others := range []int{0, portmapMark, proxyMark, portmapMark | proxyMark} {
			text = fmt.Appendf(text, "  <entry>%s,%#x</entry>\n", half, Mark|others)
		}
	}
	return append(text, "</ipset>\n"...)
}

// reloadFirewalld does so only if that changes nothing but the zone. A rule that was never saved may be what lets SSH in.
func reloadFirewalld(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, list := range [][]string{{"--list-all-zones"}, {"--list-all-policies"}, {"--direct", "--get-all-rules"}} {
		running, err := command.Run(ctx, nil, "firewall-cmd", list...)
		if err != nil {
			return err
		}
		saved, err := command.Run(ctx, nil, "firewall-cmd", append([]string{"--permanent"}, list...)...)
		if err != nil {
			return err
		}
		if !slices.Equal(settingsIn(running), settingsIn(saved)) {
			return errUnsaved
		}
	}
	_, err := command.Run(ctx, nil, "firewall-cmd", "--reload")
	return err
}

// settingsIn returns what a reload could change in one of firewall-cmd's listings, but for Slipway's own zone.
// A line that is not indented names a zone or a policy, and may add that it is active. The others have its settings.
func settingsIn(listing string) []string {
	var settings []string
	var section string
	for line := range strings.Lines(listing) {
		words := strings.Fields(line)
		switch isIndented := strings.TrimLeft(line, " \t") != line; {
		case len(words) == 0, words[0] == "interfaces:": // they keep their zones
			continue
		case !isIndented:
			section, _, _ = strings.Cut(strings.TrimSpace(line), " (")
			words = nil
		}
		if section != zoneName {
			slices.Sort(words) // the two configurations may list the same ports or rules in different orders
			settings = append(settings, section+": "+strings.Join(words, " "))
		}
	}
	slices.Sort(settings)
	return settings
}
