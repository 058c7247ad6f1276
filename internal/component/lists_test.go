package component

import (
	"slices"
	"testing"
)

func TestArgsAddToTheListsOfSafetyDefaults(t *testing.T) {
	const plugins, modes, gates = "enable-admission-plugins", "authorization-mode", "feature-gates"
	renderers := map[string]func(Host) Component{"apiServer": apiServer, "controllerManager": controllerManager, "etcd": etcd}
	for _, c := range []struct {
		component, args, flag string
		want                  []string
	}{
		{"apiServer", plugins + ": AlwaysPullImages", plugins, []string{"AlwaysPullImages,NodeRestriction"}},
		{"apiServer", plugins + ": [A, B]", plugins, []string{"A", "B,NodeRestriction"}},
		{"apiServer", plugins + ": ['NodeRestriction,A', B]", plugins, []string{"NodeRestriction,A", "B"}},
		{"apiServer", plugins + ": ''", plugins, []string{"NodeRestriction"}},
		{"apiServer", plugins + ": []", plugins, nil},
		{"apiServer", plugins + ": A, disable-admission-plugins: 'B,NodeRestriction'", plugins, []string{"A"}},
		{"apiServer", "disable-admission-plugins: B", plugins, []string{"NodeRestriction"}},
		{"apiServer", modes + ": Webhook", modes, []string{"Webhook,Node,RBAC"}},
		{"apiServer", modes + ": 'RBAC,Webhook,Node'", modes, []string{"RBAC,Webhook,Node"}},
		{"apiServer", modes + ": []", modes, nil},
		{"apiServer", "requestheader-group-headers: X-Group", "requestheader-group-headers", []string{"X-Group"}},
		{"controllerManager", "controllers: '*,-ttl'", "controllers", []string{"*,-ttl,bootstrapsigner,tokencleaner"}},
		{"controllerManager", "controllers: '-ttl'", "controllers", []string{"-ttl,*,bootstrapsigner,tokencleaner"}},
		{"controllerManager", "controllers: '*,-bootstrapsigner'", "controllers", []string{"*,-bootstrapsigner,tokencleaner"}},
		{
			"controllerManager", "controllers: 'job,-token-cleaner-controller'",
			"controllers", []string{"job,-token-cleaner-controller,bootstrapsigner"},
		},
		{"etcd", gates + ": A=true", gates, []string{"A=true,InitialCorruptCheck=true"}},
		{"etcd", gates + ": 'A=true, InitialCorruptCheck=false'", gates, []string{"A=true, InitialCorruptCheck=false"}},
	} {
		h := defaultSite(t, "components: {"+c.component+": {args: {"+c.args+"}}}").host("cp1")
		for range 2 { // The first rendering must leave the file's own values alone.
			if got := renderers[c.component](h).Args[c.flag]; !slices.Equal(got, c.want) {
				t.Errorf("%s: --%s is %q, want %q", c.args, c.flag, got, c.want)
			}
		}
	}
}

func TestAnAPIServerThatBehavesAs133HasOneAllocator(t *testing.T) {
	const gate = "DisableAllocatorDualWrite=true"
	for _, c := range []struct {
		version, args string
		emulate       int
		want          []string
	}{
		{"v1.33.4", "", 0, []string{gate}},
		{"v1.33.4", "feature-gates: A=true", 0, []string{"A=true," + gate}},
		{"v1.33.4", "feature-gates: 'kube:A=true'", 0, []string{"kube:A=true,kube:" + gate}},
		{"v1.33.4", "feature-gates: 'kube:DisableAllocatorDualWrite=false'", 0, []string{"kube:DisableAllocatorDualWrite=false"}},
		{"v1.34.3", "", 33, []string{gate}},
		{"v1.34.3", "", 0, nil},
	} {
		h := defaultSite(t, "{kubernetes: "+c.version+", components: {apiServer: {args: {"+c.args+"}}}}").host("cp1")
		h.Emulate = c.emulate
		if got := apiServer(h).Args["feature-gates"]; !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
