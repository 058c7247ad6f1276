package clusterfile

import (
	"strings"
	"testing"
)

func FuzzParseRecord(f *testing.F) {
	c, err := Parse([]byte(minimal + "files: [{name: a, path: /srv/a, content: b}]\ncomponents: {kubelet: {env: {A: {env: B}}, args: {v: [1]}}}"))
	if err != nil {
		f.Fatal(err)
	}
	seed, err := c.Record()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := ParseRecord(data)
		if err != nil {
			return
		}
		if again, err := c.Record(); err == nil {
			if _, err := ParseRecord(again); err != nil {
				t.Errorf("%s\nis not read back: %v", again, err)
			}
		}
	})
}

// FuzzParseJumps wants no name that ssh or a shell could take for something else.
func FuzzParseJumps(f *testing.F) {
	f.Add("ssh://ops@a.example.com:2222, [2001:db8::1]:22,b")
	f.Add("[fe80::1%eth0]")
	f.Add("::%;")
	f.Fuzz(func(t *testing.T, chain string) {
		jumps, ok := ParseJumps(chain)
		if ok == (len(jumps) == 0) {
			t.Errorf("got %+v, %t", jumps, ok)
		}
		for _, hop := range jumps {
			if hop.Host == "" || hop.Host[0] == '-' || strings.ContainsAny(hop.Host, " \n;$") || hop.Port < 0 || hop.Port > 65535 {
				t.Errorf("got %+v", hop)
			}
		}
	})
}
