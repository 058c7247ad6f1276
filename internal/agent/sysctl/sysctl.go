// Package sysctl reads and sets the kernel's settings.
package sysctl

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// Tests replace these.
var (
	folder     = "/proc/sys"
	interfaces = net.Interfaces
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
		if failure := set(key, value); failure != nil {
			err = errors.Join(err, fmt.Errorf("set %s to %s: %w", key, value, failure))
		} else {
			changed = append(changed, key)
		}
	}
	return changed, err
}

// set does not turn on forwarding if that could cost the host its default route, and so its SSH.
func set(key, value string) error {
	if key == agentapi.IPv6Forwarding {
		if err := keepAdvertisedRoutes(); err != nil {
			return fmt.Errorf("keep the routes that routers advertise: %w", err)
		}
	}
	return os.WriteFile(path(key), []byte(value), 0o644)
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
	return folder + "/" + key
}

// keepAdvertisedRoutes lets interfaces go on heeding their routers once the host forwards.
// They would otherwise lose their default route.
func keepAdvertisedRoutes() error {
	links, err := interfaces()
	for _, link := range links {
		if key := OfLink("ipv6", link.Name, "accept_ra"); Get(key) == "1" && link.Flags&net.FlagLoopback == 0 {
			// A pod's link may go at any moment, and its routes with it.
			if failure := os.WriteFile(path(key), []byte("2"), 0o644); !errors.Is(failure, fs.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
