package convert

import (
	"cmp"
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
		v.hint = reason
	}
}

// explainKeys calls explain for each path, whose keys are joined by dots.
func (v *value) explainKeys(reasons map[string]string) {
	for path, reason := range reasons {
		v.get(strings.Split(path, ".")...).explain(reason)
	}
}

// appendNotCarried lists the leaves that were not carried over. What is below the key
// of a secret is not shown.
func (v *value) appendNotCarried(list []Field, hint string) []Field {
	hint = cmp.Or(v.hint, hint)
	secret := !v.carried && v.isSecret()
	if len(v.children) > 0 && !secret {
		for _, child := range v.children {
			list = child.appendNotCarried(list, hint)
		}
		return list
	}
	switch {
	case secret:
		hint = reasonSecret
	case len(v.refusals) > 0:
		hint = strings.Join(v.refusals, "; ")
	case v.carried:
		return list
	}
	return append(list, v.place(hint))
}

// Reasons that several formats share for leaving a field behind.
const (
	reasonCNI        = "Slipway has its own pod network"
	reasonProxyMode  = "see network.kubeProxy, which is nftables by default"
	reasonRuntime    = "Slipway installs and configures containerd"
	reasonAddons     = "Slipway installs no add-ons"
	reasonIPv6       = "Slipway has no IPv6"
	reasonOIDC       = "see security.oidc"
	reasonAudit      = "see security.auditPolicy"
	reasonNotBoolean = "it is neither true nor false"
	reasonEncrypts   = "see security.encryptSecrets, which is on by default"
)
