package sshconfig

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func FuzzLookup(f *testing.F) {
	sample, err := os.ReadFile("testdata/config")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample), "db")
	f.Add("Match final !user a exec \"b %h\" host *\nHostName %h.x\nPort=22\nIdentityFile ~/${HOME}/%C # a\nConnectTimeout 1m5\n", "a")
	f.Setenv("SHELL", "true") // so that Match exec runs nothing
	f.Fuzz(func(t *testing.T, text, alias string) {
		c := configWith(t, map[string]string{".ssh/config": text})
		directives, _ := readFile(filepath.Join(c.Home, ".ssh/config"))
		if alias == "" || slices.ContainsFunc(directives, func(d directive) bool { return d.is("Include") }) {
			return // it could name any file of this machine
		}
		h, err := c.Lookup(t.Context(), Query{Alias: alias, LocalUser: "me"})
		if err == nil && (h.Name == "" || h.User == "" || h.Port < 1 || h.Port > 65535 || h.ConnectTimeout < 0 || h.ProxyJump != "" && h.ProxyCommand != "") {
			t.Errorf("got %+v", h)
		}
	})
}
