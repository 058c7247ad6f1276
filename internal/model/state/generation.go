package state

import (
	"strconv"
	"strings"
	"time"
)

// Origin is a restore or recovery that has not been seen to its end. Only the host
// that it began on has it.
type Origin struct {
	// Source tells one set of data from another.
	Source string    `json:"source"`
	Time   time.Time `json:"time"`
}

// Generation is the highest on the hosts of the named cluster. What hosts of an
// older one hold or serve is history that was given up.
func (c Cluster) Generation(name string) int {
	newest := 0
	for _, fact := range c.Hosts {
		if h := fact.Get(); h != nil && h.Identity != nil && h.Identity.Cluster == name {
			newest = max(newest, h.Identity.Generation)
		}
	}
	return newest
}

// Of says that a host is of the named cluster's given generation. A nil host is not.
func (h *Host) Of(name string, generation int) bool {
	return h != nil && h.Identity != nil && h.Identity.Cluster == name && h.Identity.Generation == generation
}

const generationGroup = "slipway:generation:"

// GenerationGroup goes into the certificates that a host's kubelet and API server present, where
// it proves the host's generation to all who trust the CA. It is empty before the first restore.
func (i Identity) GenerationGroup() string {
	if i.Generation == 0 {
		return ""
	}
	return generationGroup + strconv.Itoa(i.Generation) + ":" + i.ClusterID
}

// GenerationIn reads a certificate's groups, and returns zero values if none is a GenerationGroup.
func GenerationIn(groups []string) (clusterID string, generation int) {
	for _, group := range groups {
		rest, marked := strings.CutPrefix(group, generationGroup)
		number, id, _ := strings.Cut(rest, ":")
		if n, err := strconv.Atoi(number); marked && err == nil {
			return id, n
		}
	}
	return "", 0
}
