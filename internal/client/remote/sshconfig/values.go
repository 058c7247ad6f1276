package sshconfig

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const (
	defaultPort = 22
	none        = "none"
)

// host reads the values of the lines that apply.
func (l *lookup) host() (Host, error) {
	h := Host{
		Name: l.hostName(), User: l.user(), Port: l.port(), ConnectTimeout: l.timeout(),
		IdentityFiles: l.allPaths("identityfile"), CertificateFiles: l.allPaths("certificatefile"),
		IdentitiesOnly: choose(l, "identitiesonly", yesOrNo), Agent: l.agent(),
		UserKnownHosts: l.firstPaths("userknownhostsfile"), GlobalKnownHosts: l.firstPaths("globalknownhostsfile"),
		HostKeyAlias: l.hostKeyAlias(), HostKeyChecking: choose(l, "stricthostkeychecking", checkings),
		HashKnownHosts: choose(l, "hashknownhosts", yesOrNo), RevokedHostKeys: l.firstPaths("revokedhostkeys"),
		Lines: l.lines(), Doubts: append(l.doubts, l.canonicalDoubts()...),
	}
	if lines := l.found[proxy]; len(lines) > 0 && !strings.EqualFold(lines[0].text, none) {
		if d := lines[0]; d.is("ProxyJump") {
			h.ProxyJump = l.expand(d, l.words(d)[0], false)
		} else {
			h.ProxyCommand = l.expand(d, d.text, true)
		}
	}
	return h, l.err
}

func (l *lookup) fail(err error) { l.err = cmp.Or(l.err, err) }

// words returns at least one, which is empty after an error.
func (l *lookup) words(d directive) []string {
	words, err := d.words()
	if err != nil {
		l.fail(err)
		return []string{""}
	}
	return words
}

// first returns the value that counts, or "".
func (l *lookup) first(keyword string) (string, directive) {
	lines := l.found[keyword]
	if len(lines) == 0 {
		return "", directive{}
	}
	return l.words(lines[0])[0], lines[0]
}

// hostName is in lower case, as OpenSSH records and hashes names. That spares the
// zone of an IPv6 address, which is an interface's name.
func (l *lookup) hostName() string {
	pattern, _ := l.first("hostname")
	host := cmp.Or(strings.NewReplacer("%%", "%", "%h", l.Alias).Replace(pattern), l.Alias)
	name, _, _ := strings.Cut(host, "%")
	return strings.ToLower(name) + host[len(name):]
}

func (l *lookup) hostKeyAlias() string {
	alias, _ := l.first("hostkeyalias")
	return strings.ToLower(alias)
}

func (l *lookup) user() string {
	user, _ := l.first("user")
	return cmp.Or(l.User, user, l.LocalUser)
}

func (l *lookup) port() int {
	text, d := l.first("port")
	if l.Port != 0 || text == "" {
		return cmp.Or(l.Port, defaultPort)
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		l.fail(d.errorf("%q is not a port from 1 to 65535", text))
	}
	return int(port)
}

func (l *lookup) timeout() time.Duration {
	text, d := l.first("connecttimeout")
	if text == "" || text == none {
		return 0
	}
	withUnit := strings.ToLower(text)
	if strings.TrimRight(text, "0123456789") != text {
		withUnit += "s"
	}
	timeout, err := time.ParseDuration(withUnit)
	if err != nil || timeout < 0 {
		l.fail(d.errorf("%q is not a time, such as 30 or 1m", text))
	}
	return timeout
}

var (
	yesOrNo   = map[string]bool{"yes": true, "true": true, "no": false, "false": false}
	checkings = map[string]string{
		"ask": clusterfile.HostKeyAsk, "yes": clusterfile.HostKeyStrict, "true": clusterfile.HostKeyStrict,
		"accept-new": clusterfile.HostKeyAcceptNew,
		"no":         clusterfile.HostKeyAcceptNew, "off": clusterfile.HostKeyAcceptNew, "false": clusterfile.HostKeyAcceptNew,
	}
)

func choose[T any](l *lookup, keyword string, choices map[string]T) T {
	text, d := l.first(keyword)
	choice, ok := choices[strings.ToLower(text)]
	if !ok && text != "" {
		l.fail(d.errorf("%q is none of its values, such as yes or no", text))
	}
	return choice
}

func (l *lookup) agent() *string {
	text, d := l.first("identityagent")
	switch {
	case text == "" || text == "SSH_AUTH_SOCK":
		return nil
	case text == none:
		return new("")
	case strings.HasPrefix(text, "$") && !strings.HasPrefix(text, "${"):
		return new(os.Getenv(text[1:]))
	}
	return new(l.path(d, text))
}

// allPaths is for a keyword whose lines add up.
func (l *lookup) allPaths(keyword string) []string { return l.paths(l.found[keyword]) }

func (l *lookup) firstPaths(keyword string) []string {
	lines := l.found[keyword]
	return l.paths(lines[:min(1, len(lines))])
}

// paths is nil only without lines.
func (l *lookup) paths(lines []directive) []string {
	if len(lines) == 0 {
		return nil
	}
	paths := []string{}
	for _, d := range lines {
		for _, word := range l.words(d) {
			if path := l.path(d, word); word != none && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
