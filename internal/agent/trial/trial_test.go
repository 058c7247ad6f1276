package trial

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

func TestIgnoredSettings(t *testing.T) {
	const warning = `time="2030-01-01T00:00:00Z" level=warning msg="Ignoring unknown key in TOML`
	for output, want := range map[string]string{
		warning + `" column=1 error="strict mode" file=config.toml key="debug loudness" row=5`: "it would ignore debug.loudness",
		warning + ` for plugin" error="strict mode" key="cni bin" plugin=a.v1.b`:               `it would ignore plugins."a.v1.b".cni.bin`,
		warning + ` for plugin" error="strict mode" key=slipway_unread plugin=a.v1.b`:          "",
		"  [plugins.'a.v1.c']\n    password = 'hunter'\n    slipway_unread = 'a.v1.c'\n":       `it would ignore plugins."a.v1.c"`,
		"containerd: failed to unmarshal TOML":                                                 "",
	} {
		if got := ignoredSettings(output); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}
