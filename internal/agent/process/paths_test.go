package process

import "testing"

func TestAHealthyKubeProxyNeedNotHaveSynced(t *testing.T) {
	const now, never = `{"lastUpdated": "2030-01-01T00:00:00Z", "healthy": true}`, `{"lastUpdated": "0001-01-01T00:00:00Z", "healthy": true}`
	for status, want := range map[string]bool{
		`null`: false, `{"IPv4": ` + never + `, "IPv6": ` + now + `}`: false, `{"IPv4": ` + now + `}`: true,
	} {
		if got := proxyHasSynced(`{"lastUpdated": "2030-01-01T00:00:00Z", "healthy": true, "status": ` + status + `}`); got != want {
			t.Errorf("%s: got %v", status, got)
		}
	}
}
