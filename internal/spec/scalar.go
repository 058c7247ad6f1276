package spec

import (
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/release"
)

// expect reports a value of the wrong shape. It does not show the value, which
// could be a secret written in the wrong place.
func (e *element) expect(kind yaml.Kind, want string) bool {
	if !e.is(kind) {
		got := "a single value"
		switch {
		case !e.given():
			got = "empty"
		case e.is(yaml.MappingNode):
			got = "a mapping"
		case e.is(yaml.SequenceNode):
			got = "a list"
		}
		e.fail("must be %s, not %s", want, got)
	}
	return !e.failed
}

// readText takes any scalar as it was typed, so 1.10 and 010 lose nothing.
func (e *element) ReadText() string {
	if !e.given() || !e.expect(yaml.ScalarNode, "text") {
		return ""
	}
	if strings.Contains(e.text(), "\x00") {
		e.fail("must not hold a NUL character")
	}
	return e.text()
}

func (e *element) ReadBool() bool {
	var b bool
	if e.expect(yaml.ScalarNode, "true or false") && (e.quoted() || e.node.Decode(&b) != nil) {
		failScalar(e, "true or false")
	}
	return b
}

var leadingZero = regexp.MustCompile(`^[-+]?0[\d_]`)

// HasLeadingZero reports whether the value starts like a number that could be octal or decimal.
func (e *element) HasLeadingZero() bool { return leadingZero.MatchString(e.text()) }

func (e *element) ReadInt(lowest, highest int64) int64 {
	var n int64
	switch {
	case !e.expect(yaml.ScalarNode, "a whole number"):
	case e.HasLeadingZero():
		e.fail("%s could be octal or decimal; write it without the leading zero", quote(e.text()))
	case !e.IsWholeNumber() || e.node.Decode(&n) != nil:
		failScalar(e, "a whole number")
	case n < lowest || n > highest:
		e.fail("must be from %d to %d, not %d", lowest, highest, n)
	}
	return n
}

// wholeNumber also admits 200.0, as programs that know only floats write it.
func (e *element) IsWholeNumber() bool {
	f, err := strconv.ParseFloat(e.text(), 64)
	return e.node.Tag == tagInt || e.node.Tag == tagFloat && err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53
}

func (e *element) ReadFloat() float64 {
	var f float64
	if e.expect(yaml.ScalarNode, "a number") && (e.node.Decode(&f) != nil || math.IsInf(f, 0) || math.IsNaN(f)) {
		failScalar(e, "a number")
		return 0
	}
	return f
}

func failScalar(e *element, want string) {
	if e.quoted() {
		want += " without quotes"
	}
	e.fail("must be %s, not %s", want, quote(e.text()))
}

func readPort(e *element) int {
	port, ok := parsePort(e.ReadText())
	if !ok {
		e.fail("must be a port from 1 to 65535, not %s", quote(e.text()))
	}
	return port
}

func parsePort(text string) (int, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return int(port), err == nil && port > 0
}

// readMode reads permission bits as chmod does: always in octal.
func readMode(e *element) uint32 {
	text := e.ReadText()
	bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 32)
	if err != nil || bits == 0 || bits > 0o777 {
		e.fail(`%s is not a file mode; write it in octal, from "0001" to "0777"`, quote(text))
		return 0
	}
	// Tools that rewrite YAML turn 0644 into 420, which is an odd mode but a valid one.
	if decimal, err := strconv.Atoi(text); err == nil && text[0] != '0' && !e.quoted() && !usualMode(bits) && decimal <= 0o777 {
		e.fail(`%s could be octal or decimal; write "0%s" or "%#o"`, text, text, decimal)
	}
	return uint32(bits)
}

// usualMode reports whether all who have access can read, and none has more than the owner.
func usualMode(bits uint64) bool {
	owner := bits >> 6
	for _, others := range []uint64{bits >> 3 & 7, bits & 7} {
		if others&^owner != 0 || others != 0 && others&4 == 0 {
			return false
		}
	}
	return owner&4 != 0
}

func readVersion(e *element) release.Version {
	v, err := release.ParseVersion(e.ReadText())
	if err != nil {
		e.fail("%s is not a full version such as v1.34.3", quote(e.text()))
	} else if err := v.CheckSupported(); err != nil {
		e.fail("%v", err)
	}
	return v
}

// readAddress returns the zero Addr for anything that a node cannot have.
func readAddress(e *element) netip.Addr {
	text := e.ReadText()
	addr, err := netip.ParseAddr(text)
	switch {
	case err != nil && strings.Contains(text, "/"):
		e.fail("%s is not an IP address; leave out the prefix length", quote(text))
	case err != nil && strings.Trim(text, "0123456789.") != "":
		e.fail("%s is not an IP address; a host name or port to connect to goes under ssh", quote(text))
	case err != nil:
		e.fail("%s is not an IP address", quote(text))
	case !addr.IsGlobalUnicast() || addr.Zone() != "" || overlapsReserved(netip.PrefixFrom(addr, addr.BitLen())):
		e.fail("%s is not an address at which other nodes can reach a host; an address to connect to goes in ssh.host", addr)
	default:
		return addr
	}
	return netip.Addr{}
}

// readRange returns the zero Prefix for anything that cannot be a pod or service range.
func readRange(e *element) netip.Prefix {
	prefix, err := netip.ParsePrefix(e.ReadText())
	switch {
	case err != nil:
		e.fail("%s is not an address range such as 10.244.0.0/16", quote(e.text()))
	case prefix != prefix.Masked():
		e.fail("%s does not start at the beginning of its range; did you mean %s?", prefix, prefix.Masked())
	case overlapsReserved(prefix):
		e.fail("%s includes unspecified, loopback, link-local or multicast addresses", prefix)
	default:
		return prefix
	}
	return netip.Prefix{}
}

func overlapsReserved(p netip.Prefix) bool {
	for _, reserved := range []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "::/64", "fe80::/10", "ff00::/8"} {
		if netip.MustParsePrefix(reserved).Overlaps(p) {
			return true
		}
	}
	return false
}
