package podnet

import (
	"errors"
	"os"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// ipvsLink holds the Services' addresses in kube-proxy's ipvs mode.
const ipvsLink = "kube-ipvs0"

// Remove is RemoveOwn, and deletes what kube-proxy and the kubelet have left in the kernel too. Stop them first.
func Remove() error {
	err := errors.Join(RemoveOwn(), firewall.RemoveKubernetes(), removeLink(ipvsLink))
	sets, _ := netlink.IpsetListAll() // a kernel without ipset has none
	for _, set := range sets {
		if strings.HasPrefix(set.SetName, "KUBE-") {
			err = errors.Join(err, netlink.IpsetDestroy(set.SetName))
		}
	}
	return err
}

// RemoveOwn deletes the pod network's routes, tables, openings in the firewall, links and records of pods.
// What is already gone is no error. Stop Run first, or it puts them back.
func RemoveOwn() error {
	return errors.Join(
		removeRoutes(), firewall.Close(), nft.Delete(ownTable), nft.Delete(netpolicy.TableName),
		removeLink(datapath.ProbeLink), removeLink(bridgeName), removeLink(tunnelName),
		os.RemoveAll(leaseDir), os.RemoveAll(runDir))
}
