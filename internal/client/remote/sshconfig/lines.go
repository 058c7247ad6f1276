package sshconfig

import "strings"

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
