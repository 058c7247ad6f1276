// Package release knows which versions fit together and what the files of a
// release are called. It does no I/O.
package release

import (
	"fmt"
	"regexp"
	"strconv"
)

// The Kubernetes minors that Slipway renders configuration for.
const (
	OldestMinor = 33
	NewestMinor = 37
)

// Version is a Kubernetes release. The zero value means "not given".
type Version struct{ Major, Minor, Patch int }

var versionPattern = regexp.MustCompile(`^[vV]?(\d{1,4})\.(\d{1,4})\.(\d{1,4})$`)

// ParseVersion reads "v1.34.3", with or without its v.
func ParseVersion(s string) (Version, error) {
	m := versionPattern.FindStringSubmatch(s)
	if m == nil {
		return Version{}, fmt.Errorf("%q is not a full version such as v1.34.3", s)
	}
	var n [3]int
	for i := range n {
		n[i], _ = strconv.Atoi(m[i+1]) // the pattern admits four digits at most
	}
	return Version{n[0], n[1], n[2]}, nil
}

func (v Version) String() string { return fmt.Sprintf("v%d.%d.%d", v.Major, v.Minor, v.Patch) }

// CheckSupported says why Slipway cannot run v, if it cannot.
func (v Version) CheckSupported() error {
	if v.Major != 1 || v.Minor < OldestMinor || v.Minor > NewestMinor {
		return fmt.Errorf("%s is not supported: this Slipway runs Kubernetes 1.%d to 1.%d", v, OldestMinor, NewestMinor)
	}
	return nil
}

// MarshalText writes the version with its v.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what ParseVersion reads.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}
