package convert

import (
	"cmp"
	"regexp"
	"strings"
)

// consume marks values, and all below them, as carried over.
func consume(values ...*value) {
	for _, v := range values {
		v.walk(func(v *value) { v.carried = true })
		for ; v != nil; v = v.parent {
			consume(v.referrers...)
		}
	}
}

// consumeEmpty marks a null, or a collection with nothing in it, that means the same to Slipway.
func (v *value) consumeEmpty() {
	if v != nil && len(v.children) == 0 && v.text() == "" {
		consume(v)
	}
}

// refuse makes sure that the value, and all below it, is listed as not carried over.
func (v *value) refuse(reason string) {
	v.walk(func(v *value) { v.refusals = appendNew(v.refusals, reason) })
}

func refuseAll(values []*value, reason string) {
	for _, v := range values {
		v.refuse(reason)
	}
}

// explain sets the reason that is shown for any part of the value that is not carried over.
func (v *value) explain(reason string) {
	if v != nil {
		v.hint, v.idle = reason, false
	}
}

// dismiss is explain for a value that makes no difference to the cluster.
func (v *value) dismiss(reason string) {
	if v != nil {
		v.hint, v.idle = reason, true
	}
}

// explainKeys calls explain for each path, whose keys are joined by dots.
func (v *value) explainKeys(reasons map[string]string) {
	for path, reason := range reasons {
		v.get(strings.Split(path, ".")...).explain(reason)
	}
}

// dismissKeys is explainKeys for dismiss.
func (v *value) dismissKeys(reason string, paths ...string) {
	for _, path := range paths {
		v.get(strings.Split(path, ".")...).dismiss(reason)
	}
}

// consumeIf consumes a value that says what Slipway does anyway.
func (v *value) consumeIf(usual string) {
	if v.text() == usual || v.given() && v.flagText() == usual {
		consume(v)
	}
}

// switchName matches the keys that turn a feature on.
var switchName = regexp.MustCompile(`(?i)^(enable|deploy)|enabled?$`)

// appendNotCarried lists the leaves that were not carried over. What is below the key
// of a secret is not shown. explained is the nearest value above that has a hint.
func (v *value) appendNotCarried(list []Field, explained *value) []Field {
	if v.hint != "" || explained == nil {
		explained = v
	}
	secret := !v.carried && v.isSecret()
	if len(v.children) > 0 && !secret {
		for _, child := range v.children {
			list = child.appendNotCarried(list, explained)
		}
		return list
	}
	if v.carried && len(v.refusals) == 0 {
		return list
	}
	f := v.place(explained.hint)
	f.Idle = explained.idle
	switch {
	case secret:
		f.Reason = reasonSecret
	case len(v.refusals) > 0:
		f.Reason, f.Idle = strings.Join(v.refusals, "; "), false
	case f.Reason == "" && v.says(false) && switchName.MatchString(v.key):
		f.Reason, f.Idle = reasonSwitchedOff, true
	case v.isBlank():
		f.Reason, f.Idle = cmp.Or(f.Reason, "it is empty"), true
	}
	return append(list, f)
}

// isBlank says whether a leaf holds nothing. A whole file is not blank, nor is a key whose being there is a choice.
func (v *value) isBlank() bool { return v.parent != nil && v.text() == "" && !v.choice }

// choose is explain for a key that means something even without a value, such as a host or a cloud provider.
func (v *value) choose(reason string) {
	v.explain(reason)
	v.choice = true
}

// Reasons that several formats share for leaving a field behind.
const (
	reasonCNI            = "the pod network is Slipway's own, or with network.cni: none an add-on"
	reasonProxyMode      = "see network.kubeProxy, which is nftables by default"
	reasonRuntime        = "Slipway installs and configures containerd; see runtime"
	reasonAddons         = "list its chart or manifests under addons"
	reasonAudit          = "Slipway keeps an audit log; see security.auditPolicy"
	reasonNotBoolean     = "it is neither true nor false"
	reasonEncrypts       = "see security.encryptSecrets, which is on by default"
	reasonEtcd           = "Slipway runs etcd on the control-plane nodes, and only there"
	reasonBalancer       = "Slipway has its own balancer on each host"
	reasonAPIPort        = "the API servers listen on 6443"
	reasonBackup         = "see backup"
	reasonSnapshots      = "see upkeep.snapshots"
	reasonCloud          = "a cloud controller is an add-on; see docs/addons.md#a-cloud-controller"
	reasonSSHCertificate = "load the certificate into your SSH agent"
	reasonNodeCache      = "see dns.nodeCache, which has no settings"
	reasonSwitchedOff    = "the feature is switched off"
)

const noteKeyLeftOut = "An SSH key or its passphrase was left out. Give ssh.identityFile and ssh.passphrase, or use an agent."
