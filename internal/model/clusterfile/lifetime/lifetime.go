// Package lifetime reads and writes the long durations of a cluster file, such as 90d or 1d12h: how long
// certificates last, and how far apart backups are.
package lifetime

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Duration is a duration that may be written in days.
type Duration time.Duration

// Day is 24 hours.
const Day = 24 * time.Hour

const (
	shortest = Duration(2 * time.Minute)
	longest  = Duration(36500 * Day)
)

// String returns the lifetime as the cluster file would have it.
func (l Duration) String() string {
	d := time.Duration(l)
	if d%Day == 0 {
		return strconv.Itoa(int(d/Day)) + "d"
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

// Syntax is the regular expression that the text of a Duration matches.
const Syntax = `^(\d+d)?(\d+h)?(\d+m)?(\d+s)?$`

var pattern = regexp.MustCompile(Syntax)

// Read is Parse for a value of the cluster file, on which it reports a problem.
func Read(e *yamltree.Element) Duration {
	lifetime, err := Parse(e.ReadText())
	if err != nil {
		e.Fail("%s", err)
	}
	return lifetime
}

// Parse reads whole days, hours, minutes and seconds, from two minutes to a hundred years.
func Parse(text string) (Duration, error) {
	parts := pattern.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return 0, fmt.Errorf("must be whole days, hours, minutes or seconds (d, h, m or s), such as 90d or 1d12h, not %s",
			yamltree.Quote(text))
	}
	var total Duration
	for i, unit := range []time.Duration{Day, time.Hour, time.Minute, time.Second} {
		count, err := strconv.ParseInt(cmp.Or(strings.TrimRight(parts[i+1], "dhms"), "0"), 10, 64)
		if err != nil || count > int64(longest-total)/int64(unit) {
			return 0, fmt.Errorf("must be at most %s", longest)
		}
		total += Duration(count) * Duration(unit)
	}
	if total < shortest {
		return total, fmt.Errorf("must be at least %s", shortest)
	}
	return total, nil
}
