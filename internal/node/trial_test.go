//go:build linux

package node

import "testing"

func TestObjection(t *testing.T) {
	const sentinel = "no lock file specified"
	for _, c := range []struct {
		output string
		failed bool
		want   string
	}{
		{"Kubernetes v1.34.3\n", false, ""},
		{`E1225 run.go:72] "command failed" err="failed to run Kubelet: ` + sentinel + `"`, true, ""},
		{"Error: unknown flag: --old\nUsage:\n  kube-apiserver [flags]\n", true, "unknown flag: --old"},
		{"flag provided but not defined: -old\nUsage:\n\n  etcd [flags]\n", true, "flag provided but not defined: -old"},
		{`E1225 run.go:72] "command failed" err="gate \"Old\" is gone"`, true, `gate "Old" is gone`},
		{`I1225 "Using lenient decoding" err="strict decoding error: unknown field \"old\""` + "\n" + sentinel, true, `strict decoding error: unknown field "old"`},
		{`{"level":"warn","msg":"failed to verify flags","error":"it is too low"}`, true, "failed to verify flags: it is too low"},
		{"", true, "it fails without a word"},
	} {
		if got := objection(c.output, c.failed, sentinel); got != c.want {
			t.Errorf("%q: got %q, want %q", c.output, got, c.want)
		}
	}
}

func TestAnObjectionLeavesOutTheForcedError(t *testing.T) {
	for errs, want := range map[string]string{"no key": "", "[bad mode, no key]": "bad mode", "[no key, a, b]": "a, b"} {
		if got := objection(`E1225 run.go:72] "command failed" err="`+errs+`"`, true, `"no key"`); got != want {
			t.Errorf("%q: got %q, want %q", errs, got, want)
		}
	}
}
