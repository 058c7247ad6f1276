package netpolicy

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/test/golden"
)

// TestCompile compiles each file in testdata for a node with the range 10.244.1.0/24, and any that the file has as range6.
func TestCompile(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatal("found no cases", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var c struct {
				Input
				Range6 netip.Prefix
			}
			text, err := os.ReadFile(path)
			if err == nil {
				err = yaml.UnmarshalStrict(text, &c)
			}
			if err != nil {
				t.Fatal(err)
			}
			c.Bridge = "slipway0"
			v4, v6 := c.Input, c.Input
			v4.Family, v4.Range = nft.IPv4, netip.MustParsePrefix("10.244.1.0/24")
			v6.Family, v6.Range, v6.Probes, v6.Gateways = nft.IPv6, c.Range6, nil, nil
			tables := Compile(v4, v6)
			golden.Check(t, strings.TrimSuffix(path, ".yaml")+".nft", tables[0].String()+tables[1].String()+GuardSources(c.Policies, c.Attachments).String())
		})
	}
}
