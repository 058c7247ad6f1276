// Package window is the maintenance windows of a cluster file: their rules, and whether one is open.
package window

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
