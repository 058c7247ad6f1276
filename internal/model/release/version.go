// Package release knows which versions fit together and what the files of a
// release are called. It does no I/O.
package release

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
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
	if v.Major != 1 || v.Minor < OldestMinor() || v.Minor > NewestMinor() {
		return fmt.Errorf("%s is not supported: this Slipway runs Kubernetes 1.%d to 1.%d", v, OldestMinor(), NewestMinor())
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

// Compare orders versions.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch))
}

// Older says whether one artifact's version comes before another's. What is not
// a version comes before everything that is.
func Older(a, b string) bool {
	if a == b {
		return false
	}
	first, errFirst := version.ParseGeneric(a)
	second, errSecond := version.ParseGeneric(b)
	return errSecond == nil && (errFirst != nil || first.LessThan(second))
}

// MinorOf returns the second number of an artifact's version, or zero.
func MinorOf(text string) int {
	_, rest, _ := strings.Cut(text, ".")
	number, _, _ := strings.Cut(rest, ".")
	minor, _ := strconv.Atoi(number) // zero is the answer for what is no version
	return minor
}

// slipwayVersion is set by the linker.
var slipwayVersion = "devel"

// Slipway returns the version of this program.
func Slipway() string { return slipwayVersion }

// Revision orders releases of Slipway by what they put on hosts. Raise it when
// an older Slipway would undo or misread something that this one applies: the
// older one then refuses to change the cluster, and hosts get a new slipway-upkeep.
const Revision = 7

// DaemonRevision names the build of slipway-node that runs as the balancer,
// the pod network, the listener and the virtual IP. Hosts keep the build they have until it is raised, so
// two workstations with different builds do not restart each other's work.
const DaemonRevision = 4

// NamesVersion says that an image's name has a version whole, so that 1.34.13 does not pass for 1.34.1.
func NamesVersion(image, version string) bool {
	return regexp.MustCompile(`(^|\D)` + regexp.QuoteMeta(version) + `($|\D)`).MatchString(image)
}
