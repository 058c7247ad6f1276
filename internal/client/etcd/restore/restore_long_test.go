//go:build e2e && long

package restore

import "testing"

func TestLongRealEtcd37(t *testing.T) { testRestore(t, "v1.37.3") }
