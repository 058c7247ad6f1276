package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// etcdSpace is a table of the members' databases, or "" if none is known.
func etcdSpace(members []state.EtcdMember, alarms []state.Alarm) string {
	if !slices.ContainsFunc(members, func(m state.EtcdMember) bool { return m.Size > 0 }) {
		return ""
	}
	var text strings.Builder
	text.WriteString("\nMEMBER\tSIZE\tIN USE\tQUOTA\tALARMS\n")
	for _, m := range members {
		size, inUse, quota := "-", "-", "-"
		if m.Size > 0 {
			size, inUse = Bytes(m.Size), Bytes(m.InUse)
		}
		if m.Quota > 0 {
			size, quota = fmt.Sprintf("%s (%d%%)", size, m.Size*100/m.Quota), Bytes(m.Quota)
		}
		var raised []string
		for _, a := range alarms {
			if a.Member == m.ID {
				raised = append(raised, a.Kind)
			}
		}
		alarmCell := cmp.Or(strings.Join(raised, ", "), "none")
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\n", cmp.Or(m.Name, m.Address.String()), size, inUse, quota, alarmCell)
	}
	return text.String()
}
