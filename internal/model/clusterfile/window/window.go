// Package window is the maintenance windows of a cluster file: their rules, and whether one is open.
package window

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // for a machine without time zones

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Window is a time of the week in which slipway serve may disrupt healthy nodes.
type Window struct {
	// A name that is unique in the list.
	Name string `json:"name" required:"true"`
	// The days on which it opens. Default: all.
	Days []string `json:"days,omitempty" enum:"mon,tue,wed,thu,fri,sat,sun"`
	// The time at which it opens, as HH:MM.
	Start string `json:"start" required:"true"`
	// How long it stays open, at most a week.
	Duration metav1.Duration `json:"duration" required:"true"`
	// The time zone, such as Europe/Amsterdam. Default: UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

const (
	clockLayout = "15:04"
	daysInWeek  = 7
)

// OpenAt reports whether the window is open at that moment.
func (w Window) OpenAt(now time.Time) bool {
	zone, err := time.LoadLocation(w.TimeZone)
	if err != nil {
		return false
	}
	start, _ := time.Parse(clockLayout, w.Start) // it has been checked
	year, month, today := now.In(zone).Date()
	for back := range daysInWeek + 1 {
		opens := time.Date(year, month, today-back, start.Hour(), start.Minute(), 0, 0, zone)
		weekday := time.Date(year, month, today-back, 12, 0, 0, 0, zone).Weekday() // a clock change can move midnight to the day before
		onDay := len(w.Days) == 0 || slices.Contains(w.Days, strings.ToLower(weekday.String()[:3]))
		if onDay && !now.Before(opens) && now.Before(opens.Add(w.Duration.Duration)) {
			return true
		}
	}
	return false
}

// Check checks the windows that were read from a list.
func Check(list *yamltree.Element, windows []Window) {
	validate.ItemNames(list)
	for i, e := range list.Items() {
		w := windows[i]
		if _, err := time.Parse(clockLayout, w.Start); err != nil && w.Start != "" {
			e.Get("start").Fail("must be a time from 00:00 to 23:59, not %s", yamltree.Quote(w.Start))
		}
		if w.Duration.Duration > daysInWeek*lifetime.Day {
			e.Get("duration").Fail("must be at most a week")
		}
		if _, err := time.LoadLocation(w.TimeZone); err != nil || w.TimeZone == "Local" {
			e.Get("timeZone").Fail("%s is not the name of a time zone, such as Europe/Amsterdam", yamltree.Quote(w.TimeZone))
		}
		if e.Get("days").Given() && len(w.Days) == 0 {
			e.Get("days").Fail("name at least one day, or leave it out for all")
		}
	}
}
