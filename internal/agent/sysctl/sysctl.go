// Package sysctl reads and sets the kernel's settings.
package sysctl

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// Get returns "" for a setting that cannot be read.
func Get(key string) string { return hostfs.ReadLine(path(key)) }

// Ensure sets those that are not as wanted, and returns their keys.
func Ensure(settings map[string]string) (changed []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		value := settings[key]
		if Get(key) == value {
			continue
		}
		var complaint error
		if key == agentapi.IPv6Forwarding {
			complaint = keepAdvertisedRoutes()
		}
		if failure := os.WriteFile(path(key), []byte(value), 0o644); failure != nil {
			err = errors.Join(err, complaint, fmt.Errorf("set %s to %s: %w", key, value, failure))
		} else {
			changed = append(changed, key)
		}
	}
	return changed, err
}

// OfLink is the key of a link's own setting, in the family "ipv4" or "ipv6".
func OfLink(family, link, setting string) string {
	return "net/" + family + "/conf/" + link + "/" + setting
}

// path takes a key with dots or, as sysctl does for names that hold a dot, with slashes.
func path(key string) string {
	if !strings.Contains(key, "/") {
		key = strings.ReplaceAll(key, ".", "/")
	}
	return "/proc/sys/" + key
}

// keepAdvertisedRoutes lets interfaces go on heeding their routers once the host forwards.
// They would otherwise lose their default route.
func keepAdvertisedRoutes() error {
	links, err := net.Interfaces()
	for _, link := range links {
		if key := OfLink("ipv6", link.Name, "accept_ra"); Get(key) == "1" && link.Flags&net.FlagLoopback == 0 {
			err = errors.Join(err, os.WriteFile(path(key), []byte("2"), 0o644))
		}
	}
	return err
}
