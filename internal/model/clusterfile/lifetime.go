package clusterfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const (
	day = 24 * time.Hour

	defaultLeafLifetime = Lifetime(365 * day)
	defaultCALifetime   = Lifetime(3650 * day)
	minLifetime         = Lifetime(2 * time.Minute)
	maxLifetime         = Lifetime(36500 * day)
)

// Leaf is how long a leaf certificate lasts.
func (p PKI) Leaf() time.Duration { return time.Duration(cmp.Or(p.LeafLifetime, defaultLeafLifetime)) }

// CA is how long a CA that Slipway makes lasts.
func (p PKI) CA() time.Duration { return time.Duration(cmp.Or(p.CALifetime, defaultCALifetime)) }

// String returns the lifetime as the cluster file would have it.
func (l Lifetime) String() string {
	d := time.Duration(l)
	if d%day == 0 {
		return strconv.Itoa(int(d/day)) + "d"
	}
	text := d.String()
	if d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

var lifetimePattern = regexp.MustCompile(`^(\d+d)?(\d+h)?(\d+m)?(\d+s)?$`)

func readLifetime(e *yamltree.Element) Lifetime {
	lifetime, err := parseLifetime(e.ReadText())
	if err != nil {
		e.Fail("%s", err)
	}
	return lifetime
}

func parseLifetime(text string) (Lifetime, error) {
	parts := lifetimePattern.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return 0, fmt.Errorf("must be whole days, hours, minutes or seconds (d, h, m or s), such as 90d or 1d12h, not %s", yamltree.Quote(text))
	}
	var total Lifetime
	for i, unit := range []time.Duration{day, time.Hour, time.Minute, time.Second} {
		count, err := strconv.ParseInt(cmp.Or(strings.TrimRight(parts[i+1], "dhms"), "0"), 10, 64)
		if err != nil || count > int64(maxLifetime-total)/int64(unit) {
			return 0, fmt.Errorf("must be at most %s", maxLifetime)
		}
		total += Lifetime(count) * Lifetime(unit)
	}
	if total < minLifetime {
		return total, fmt.Errorf("must be at least %s", minLifetime)
	}
	return total, nil
}

func (p PKI) checkLifetimes(e *yamltree.Element) {
	switch leaf, ca := e.Get("leafLifetime"), e.Get("caLifetime"); {
	case leaf.Failed || ca.Failed || p.Leaf() <= p.CA():
	case ca.Given():
		ca.Fail("must not be shorter than leafLifetime, which is %s", Lifetime(p.Leaf()))
	default:
		leaf.Fail("must not be longer than caLifetime, which is %s", Lifetime(p.CA()))
	}
}
