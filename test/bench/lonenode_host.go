//go:build bench

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
)

// attachmentDir is where the CNI plugin tells the daemon of the node's pods.
const attachmentDir = "/run/slipway-pod-network/attachments"

// furnishHost gives this process's namespaces a /run, a loopback, an uplink that leads nowhere, and the records of a full node's pods.
func furnishHost() error {
	if err := checkOwnNamespaces(); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", "/run", "tmpfs", 0, ""); err != nil {
		return fmt.Errorf("mount /run: %w", err)
	}
	uplink := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "uplink", TxQLen: -1}, PeerName: "nowhere"}
	if err := netlink.LinkAdd(uplink); err != nil {
		return fmt.Errorf("make the uplink: %w", err)
	}
	for _, name := range []string{"lo", uplink.Name, uplink.PeerName} {
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: name}}); err != nil {
			return fmt.Errorf("bring up %s: %w", name, err)
		}
	}
	address, err := netlink.ParseAddr(nodeAddress(ownNode).String() + "/24")
	if err != nil {
		return err
	}
	return errors.Join(netlink.AddrAdd(uplink, address), attachPods())
}

// checkOwnNamespaces keeps a child that was started by hand from changing the machine.
func checkOwnNamespaces() error {
	for _, kind := range []string{"net", "mnt"} {
		own, ownErr := os.Readlink("/proc/self/ns/" + kind)
		parents, parentsErr := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", os.Getppid(), kind))
		if err := errors.Join(ownErr, parentsErr); err != nil {
			return err
		}
		if own == parents {
			return fmt.Errorf("%s needs a %s namespace of its own", loneNodeCommand, kind)
		}
	}
	return nil
}

func attachPods() error {
	if err := os.MkdirAll(attachmentDir, 0o700); err != nil {
		return err
	}
	for i := range podsPerNode {
		pod := madeUpPod(i, 0)
		record, err := json.Marshal(netpolicy.Attachment{Address: pod.Address, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(attachmentDir, pod.Address.String()+".json"), record, 0o600); err != nil {
			return err
		}
	}
	return nil
}
