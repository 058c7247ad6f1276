//go:build e2e

package sshconfig

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

func TestOpenSSHAgreesWithTheSamples(t *testing.T) {
	for alias, h := range samples {
		out, err := exec.CommandContext(t.Context(), "ssh", "-G", "-F", "testdata/config", alias).Output()
		if err != nil {
			t.Fatalf("ssh -G %s: %v", alias, err)
		}
		got := map[string][]string{}
		for line := range strings.Lines(string(out)) {
			keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			got[keyword] = append(got[keyword], value)
		}
		yes := map[bool]string{true: "yes", false: "no"}
		for keyword, want := range map[string]string{
			"hostname": h.Name, "user": h.User, "port": fmt.Sprint(h.Port), "proxyjump": h.ProxyJump, "proxycommand": h.ProxyCommand,
			"identityfile": strings.Join(h.IdentityFiles, "\n"), "certificatefile": strings.Join(h.CertificateFiles, "\n"),
			"identitiesonly": yes[h.IdentitiesOnly], "hashknownhosts": yes[h.HashKnownHosts], "hostkeyalias": h.HostKeyAlias,
		} {
			if got := strings.Join(got[keyword], "\n"); got != want {
				t.Errorf("%s: ssh has %s %q, and the sample %q", alias, keyword, got, want)
			}
		}
	}
}
