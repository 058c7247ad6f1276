package sshconfig

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Line is a line of the configuration that has a say in a login.
type Line struct {
	// Place is FILE:LINE, and Keyword is spelled as it is there.
	Place, Keyword string
	// Value is empty for a ProxyCommand, whose arguments may hold a password.
	Value string
}

func (l Line) String() string { return strings.TrimSpace(l.Place + ": " + l.Keyword + " " + l.Value) }

// loginKeywords are those that can make a login fail.
var loginKeywords = []string{
	"hostname", "port", "user", proxy, "connecttimeout",
	"identityfile", "identitiesonly", "certificatefile", "identityagent",
	"userknownhostsfile", "globalknownhostsfile", "hostkeyalias", "stricthostkeychecking", "revokedhostkeys",
}

// lines returns those that count: all of a keyword whose lines add up, and the first of any other.
func (l *lookup) lines() []Line {
	var lines []Line
	for _, keyword := range loginKeywords {
		for _, d := range l.found[keyword] {
			if lines = append(lines, d.line()); !addsUp(keyword) {
				break
			}
		}
	}
	return lines
}

func addsUp(keyword string) bool { return keyword == "identityfile" || keyword == "certificatefile" }

func (d directive) line() Line {
	if d.is("ProxyCommand") {
		return Line{Place: d.place, Keyword: d.keyword}
	}
	return Line{d.place, d.keyword, d.text}
}

// Doubt is a line of which only OpenSSH can tell what it does to a login. To go on without it could bypass a proxy.
type Doubt struct {
	Line
	cause error
}

func (d Doubt) Error() string {
	return fmt.Sprintf("cannot tell whether this line of the SSH configuration applies: %s\n%v", d.Line, d.cause)
}

// noteDoubt leaves out a line that has no say in a login, or that an earlier one outranks.
func (l *lookup) noteDoubt(d directive, cause error) {
	setting := d.setting()
	matters := slices.Contains(loginKeywords, setting) || setting == "tag" || setting == "canonicalizehostname"
	if matters && (addsUp(setting) || len(l.found[setting]) == 0) {
		l.doubts = append(l.doubts, Doubt{d.line(), cause})
	}
}

// canonicalizes says that OpenSSH reads its files a second time, as for Match final.
func (l *lookup) canonicalizes() bool {
	mode, _ := l.first("canonicalizehostname")
	return slices.Contains([]string{"yes", "true", "always"}, strings.ToLower(mode))
}

//nolint:staticcheck // It starts with a name.
var errCanonical = errors.New("Slipway does not search these domains. Give the host's full name or its address")

// canonicalDoubts has CanonicalDomains if OpenSSH would search those for the host, and then look it up by its longer name.
func (l *lookup) canonicalDoubts() []Doubt {
	if !l.canonicalizes() {
		return nil
	}
	domains, d := l.first("canonicaldomains")
	mode, _ := l.first("canonicalizehostname")
	dots, _ := l.first("canonicalizemaxdots")
	maxDots, err := strconv.Atoi(dots)
	if err != nil {
		maxDots = 1
	}
	_, notAddress := netip.ParseAddr(l.hostName())
	short := notAddress != nil && strings.Count(l.hostName(), ".") <= maxDots
	proxied := len(l.found[proxy]) > 0 && !strings.EqualFold(l.found[proxy][0].text, none)
	if domains == "" || domains == none || !short || proxied && !strings.EqualFold(mode, "always") {
		return nil
	}
	return []Doubt{{d.line(), errCanonical}}
}
