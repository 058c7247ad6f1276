package clusterfile

import (
	"cmp"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const (
	defaultLeafLifetime = lifetime.Duration(365 * lifetime.Day)
	defaultCALifetime   = lifetime.Duration(3650 * lifetime.Day)
)

// Leaf is how long a leaf certificate lasts.
func (p PKI) Leaf() time.Duration { return time.Duration(cmp.Or(p.LeafLifetime, defaultLeafLifetime)) }

// CA is how long a CA that Slipway makes lasts.
func (p PKI) CA() time.Duration { return time.Duration(cmp.Or(p.CALifetime, defaultCALifetime)) }

func (p PKI) checkLifetimes(e *yamltree.Element) {
	switch leaf, ca := e.Get("leafLifetime"), e.Get("caLifetime"); {
	case leaf.Failed || ca.Failed || p.Leaf() <= p.CA():
	case ca.Given():
		ca.Fail("must not be shorter than leafLifetime, which is %s", lifetime.Duration(p.Leaf()))
	default:
		leaf.Fail("must not be longer than caLifetime, which is %s", lifetime.Duration(p.CA()))
	}
}
