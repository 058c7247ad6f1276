package nft

import (
	"fmt"
	"slices"

	"github.com/google/nftables/expr"
	"github.com/google/nftables/xt"
)

// MarkedForIptables is Marked as iptables writes it. Before 1.8.9 iptables does not understand the
// other form, and iptables-save would turn a rule that has it into one that matches every packet.
func MarkedForIptables(bit uint32) Term {
	const notInverted = 0
	info := xt.Unknown(slices.Concat(native(bit), native(bit), native(notInverted), make([]byte, 4)))
	return term(fmt.Sprintf("-m mark --mark %#x/%#[1]x", bit), &expr.Match{Name: "mark", Rev: 1, Info: &info})
}
