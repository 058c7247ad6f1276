package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"os"
	"regexp"
	"strconv"
	"strings"
)

var (
	tokenPattern    = regexp.MustCompile(`%.?`)
	variablePattern = regexp.MustCompile(`\$\{[^}]*\}`)
	// A host's name or user may come from a record on a host, and must not bring a command with it.
	plainToShells = regexp.MustCompile(`^[\pL\pN_:][\pL\pN_.:@%+-]*$`)
)

func (l *lookup) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return l.Home + "/" + rest
	}
	return path
}

// path expands ~, the tokens and ${VARIABLES}.
func (l *lookup) path(d directive, text string) string {
	return variablePattern.ReplaceAllStringFunc(l.expandHome(l.expand(d, text, false)), func(reference string) string {
		name := reference[len("${") : len(reference)-len("}")]
		value, ok := os.LookupEnv(name)
		if !ok {
			l.fail(d.errorf("the environment variable %s is not set", name))
		}
		return value
	})
}

// expand replaces the tokens, such as %h.
func (l *lookup) expand(d directive, text string, forShell bool) string {
	return tokenPattern.ReplaceAllStringFunc(text, func(token string) string {
		value, ok := l.token(token)
		switch {
		case !ok:
			l.fail(d.errorf("%s is not a known token; write %%%% for a percent sign", token))
		case forShell && strings.ContainsAny(token, "hknr") && !plainToShells.MatchString(value):
			l.fail(d.errorf("%s would be %q, which a shell could take for more than a name", token, value))
		}
		return value
	})
}

func (l *lookup) token(token string) (value string, known bool) {
	workstation, _ := os.Hostname() // empty, it makes a path that does not exist
	switch token {
	case "%%":
		value = "%"
	case "%C":
		digest := sha1.Sum([]byte(workstation + l.hostName() + strconv.Itoa(l.port()) + l.user()))
		value = hex.EncodeToString(digest[:])
	case "%d":
		value = l.Home
	case "%h":
		value = l.hostName()
	case "%i":
		value = strconv.Itoa(os.Getuid())
	case "%k":
		value = cmp.Or(l.hostKeyAlias(), l.Alias)
	case "%L":
		value, _, _ = strings.Cut(workstation, ".")
	case "%l":
		value = workstation
	case "%n":
		value = l.Alias
	case "%p":
		value = strconv.Itoa(l.port())
	case "%r":
		value = l.user()
	case "%u":
		value = l.LocalUser
	default:
		return "", false
	}
	return value, true
}
