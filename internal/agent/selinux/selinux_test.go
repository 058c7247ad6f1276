package selinux

import "testing"

func TestOnlyTheDefaultTypeBecomesThatOfPrograms(t *testing.T) {
	for context, want := range map[string]string{
		"unconfined_u:object_r:usr_t:s0":                "unconfined_u:object_r:bin_t:s0",
		"system_u:object_r:usr_t:s0-s0:c0.c1023":        "system_u:object_r:bin_t:s0-s0:c0.c1023",
		"system_u:object_r:usr_t":                       "system_u:object_r:bin_t",
		"system_u:object_r:container_runtime_exec_t:s0": "system_u:object_r:container_runtime_exec_t:s0",
		"unlabeled": "unlabeled",
	} {
		if got := asProgram(context); got != want {
			t.Errorf("%s: got %s, want %s", context, got, want)
		}
	}
}
