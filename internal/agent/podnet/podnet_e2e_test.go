//go:build e2e

package podnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"go4.org/netipx"

	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

const healthAddress = "127.0.0.1:7447"

type noProxy struct{ Proxy }

func (noProxy) Running(context.Context) (string, time.Duration, error) { return "", 0, nil }

func start(t *testing.T, config daemon.PodNetworkConfig) (stop func()) {
	config.Health = healthAddress
	path := filepath.Join(t.TempDir(), "config.json")
	check(t, os.WriteFile(path, must(json.Marshal(config)), 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- Run(ctx, path, noProxy{}) }()
	stop = sync.OnceFunc(func() {
		cancel()
		check(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

func healthz() string {
	resp, err := http.Get("http://" + healthAddress + "/healthz")
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return fmt.Sprintf("%d %s", resp.StatusCode, must(io.ReadAll(resp.Body)))
}

// gatewayRoutes describes every route through a gateway, whoever made it.
func gatewayRoutes() string {
	var lines []string
	for _, r := range must(wholeDump(func() ([]netlink.Route, error) { return netlink.RouteList(nil, netlink.FAMILY_V4) })) {
		if r.Gw != nil {
			lines = append(lines, fmt.Sprintf("%s via %s", r.Dst, r.Gw))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func tables() string {
	var names []string
	for _, table := range must(new(nftables.Conn).ListTables()) {
		names = append(names, table.Name)
	}
	return strings.Join(names, " ")
}

func addForeignRoute(t *testing.T, pods string) *netlink.Route {
	r := &netlink.Route{Dst: netipx.PrefixIPNet(netip.MustParsePrefix(pods)), Gw: net.IPv4(192, 0, 2, 99)}
	check(t, netlink.RouteAdd(r))
	return r
}

func addBridge(t *testing.T, address string) {
	check(t, netlink.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, TxQLen: -1}}))
	check(t, bringUp(bridgeName, address))
}

func TestLifeOfAHost(t *testing.T) {
	isolated(t, func() {
		const toA, toB, foreign = "10.244.2.0/24 via 192.0.2.2", "10.244.3.0/24 via 192.0.2.3", "10.244.9.0/24 via 192.0.2.99"
		wantRoutes := func(want ...string) {
			t.Helper()
			if got := gatewayRoutes(); got != strings.Join(want, ", ") {
				t.Fatalf("routes are %s, want %s", got, want)
			}
		}
		newNeighbour(t, "uplink", "192.0.2.1/24", "192.0.2.2/24")
		addForeignRoute(t, "10.244.9.0/24")
		f := newFakeAPI(t)
		stop := start(t, f.config)
		eventually(t, "503 waiting for the list of Nodes\n", healthz)

		f.expect("list", 200).finish(listJSON("1", nodeA, "me 192.0.2.1 -"))
		eventually(t, "503 waiting for node me to be given a pod range\n", healthz)
		if _, err := os.Stat(f.config.CNIConfig); err == nil {
			t.Error("there is a CNI configuration before there is a range")
		}
		c := f.expect("watch 1", 200)
		c.event("MODIFIED", "2", nodeMe)
		eventually(t, "200 a\nme\n", healthz)
		wantRoutes(toA, foreign)
		if got := string(must(os.ReadFile(f.config.CNIConfig))); got != string(must(os.ReadFile("testdata/10-slipway.conflist"))) {
			t.Errorf("the CNI configuration is %s", got)
		}
		written := must(os.Stat(f.config.CNIConfig))
		if written.Mode() != 0o644 {
			t.Errorf("its mode is %s", written.Mode())
		}

		// Nodes that cannot be routed to do not hold back the one after them.
		c.event("ADDED", "3", "far 198.51.100.1 10.244.0.0/24")
		c.event("ADDED", "4", "taken 192.0.2.9 10.244.9.0/24")
		c.event("ADDED", "5", nodeB)
		eventually(t, toA+", "+toB+", "+foreign, gatewayRoutes)
		eventually(t, "503 this host has no route to node far at 198.51.100.1; "+
			"pod range 10.244.9.0/24 of node taken has a route that is not Slipway's\n", healthz)
		c.event("MODIFIED", "6", "b 192.0.2.33 10.244.3.0/24")
		eventually(t, toA+", "+toB+"3, "+foreign, gatewayRoutes)
		c.event("DELETED", "7", "far - -")
		c.event("DELETED", "8", "taken - -")
		c.event("DELETED", "9", nodeB)
		eventually(t, "200 a\nme\n", healthz)
		wantRoutes(toA, foreign)

		// Damage is repaired with no word from the API.
		check(t, errors.Join(removeRoutes(), nft.Delete(ownTable), removeLink(bridgeName)))
		eventually(t, toA+", "+foreign, gatewayRoutes)
		eventually(t, "slipway", tables)
		if !os.SameFile(written, must(os.Stat(f.config.CNIConfig))) {
			t.Error("an unchanged CNI configuration was written again")
		}

		// An exit leaves all in place, and so does a start with no answer at all.
		stop()
		const listNodes = "nft list set ip slipway nodes"
		nodes := sh(t, listNodes)
		blank := f.config
		blank.Cache += ".corrupt"
		check(t, os.WriteFile(blank.Cache, []byte("{"), 0o600))
		stop = start(t, blank)
		eventually(t, "503 waiting for the list of Nodes\n", healthz)
		stop()
		wantRoutes(toA, foreign)
		if now := sh(t, listNodes); now != nodes || !strings.Contains(now, "192.0.2.2") {
			t.Errorf("the table had %s\nand has %s", nodes, now)
		}

		// After a reboot with the API down, the cache brings the network back.
		f.Close()
		check(t, Remove())
		wantRoutes(foreign)
		start(t, f.config)
		eventually(t, "200 a\nme\n", healthz)
		wantRoutes(toA, foreign)
	})
}

func TestOldRangeGoesToAnotherNode(t *testing.T) {
	isolated(t, func() {
		newNeighbour(t, "uplink", "192.0.2.1/24", "192.0.2.2/24")
		addBridge(t, "10.244.2.1/24")
		check(t, bringUp(bridgeName, "10.244.1.1/24"))
		f := newFakeAPI(t)
		start(t, f.config)
		f.expect("list", 200).finish(listJSON("1", nodeA, nodeMe))
		eventually(t, "200 a\nme\n", healthz)
		if left := must(netlink.AddrList(must(netlink.LinkByName(bridgeName)), netlink.FAMILY_V4)); len(left) != 1 || left[0].IPNet.String() != "10.244.1.1/24" {
			t.Errorf("the bridge has %v", left)
		}
	})
}

func TestMasquerading(t *testing.T) {
	isolated(t, func() {
		config, log := testConfig(), slog.New(slog.DiscardHandler)
		peer := newNeighbour(t, "uplink", "192.0.2.1/24", "192.0.2.2/24")
		pod := newNeighbour(t, "pod", "10.244.1.1/24", "10.244.1.2/24")
		check(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600))
		var server net.Listener
		check(t, peer.do(func() (err error) {
			server = must(net.Listen("tcp4", ":8080"))
			return bringUp("lo", "10.244.2.2/32")
		}))
		defer server.Close()

		earlier := config
		earlier.PodCIDR = netip.MustParsePrefix("10.9.0.0/16")
		must(nft.Want(renderTable(earlier, nil)).Ensure())
		must(nft.Want(renderTable(config, nil)).Ensure())
		if problems := ensureRoutes(nil, makePlan(config, parseNodes(nodeA, nodeMe)).routes, log); problems != nil {
			t.Fatal(problems)
		}
		for target, want := range map[string]string{"10.244.2.2": "10.244.1.2", "192.0.2.2": "192.0.2.1"} {
			check(t, pod.do(func() error { return must(net.DialTimeout("tcp4", target+":8080", patience)).Close() }))
			c := must(server.Accept())
			if got := c.RemoteAddr().(*net.TCPAddr).IP.String(); got != want {
				t.Errorf("%s saw the pod as %s, want %s", target, got, want)
			}
			check(t, c.Close())
		}

		if must(nft.Want(renderTable(config, nil)).Ensure()) {
			t.Error("an intact table was replaced")
		}
	})
}

func TestRemove(t *testing.T) {
	isolated(t, func() {
		addBridge(t, "10.244.1.1/24")
		check(t, os.MkdirAll(leaseDir+"/slipway", 0o700))
		conn := new(nftables.Conn)
		conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "firewall"})
		for _, name := range []string{ownTable, netpolicy.TableName, firewall.ProxyTable} {
			conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: name})
			conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv6, Name: name})
		}
		check(t, conn.Flush())
		check(t, Remove())
		check(t, Remove())
		if got := tables(); got != "firewall" {
			t.Errorf("tables left: %s", got)
		}
		if _, found, err := findLink(bridgeName); found || err != nil {
			t.Errorf("the bridge is left: %v", err)
		}
		if _, err := os.Stat(leaseDir); err == nil {
			t.Error("the leases are left")
		}
	})
}
