//go:build e2e && long

package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// withOwnNames runs $COMMANDS where the working folder's file "hosts" is the only source of names.
const withOwnNames = `unshare --mount sh -ec '
mount --bind hosts /etc/hosts
mount --bind nsswitch.conf /etc/nsswitch.conf
PATH=$PWD/bin:$PATH
eval "$COMMANDS"'`

func atDesk(r *rig.Rig, commands string) rig.Result {
	r.Helper()
	return r.WithEnv("COMMANDS=" + commands).Shell(withOwnNames)
}

// publishNames gives each host's name the address of the host that it maps to, or else its own.
func publishNames(r *rig.Rig, wrong map[string]string) {
	var text strings.Builder
	for _, h := range r.Hosts() {
		address := h.Address
		if other, isWrong := wrong[h.Name]; isWrong {
			address = r.Host(other).Address
		}
		fmt.Fprintf(&text, "%s %s.lab.test\n", address, h.Name)
	}
	r.WriteFile("hosts", text.String())
}

// TestLongDailyAccess uses a cluster whose nodes have host names, as an operator does from day to day.
func TestLongDailyAccess(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 1}).WithEmptyCache()
	cp1 := r.Host("cp1")
	provider := cp1.StartIssuer()
	r.WriteFile("issuer-ca.pem", provider.CA)
	r.WriteFile("nsswitch.conf", "hosts: files\n")
	publishNames(r, nil)
	r.Edit(func(f *rig.File) {
		// The lab's addresses lead to its hosts only from inside it. The jump host knows none of the names.
		known, err := os.ReadFile(f.SSH.KnownHostsFile)
		r.NoError(err)
		f.SSH.Host, f.SSH.KnownHostsFile = "", r.Path("known_hosts")
		f.SSH.Jump = []rig.SSH{{Host: "127.0.0.1", Port: f.Node(cp1).SSH.Port}}
		for _, h := range r.Hosts() {
			n := f.Node(h)
			n.Address, n.SSH = rig.Address(h.Name+".lab.test"), rig.SSH{}
			known = fmt.Appendf(known, "%s %s\n", n.Address, h.Run("ssh-keygen", "-y", "-f", "/etc/ssh/ssh_host_ed25519_key"))
		}
		r.WriteFile("known_hosts", string(known))
		f.Security.OIDC = rig.OIDC{IssuerURL: provider.URL, ClientID: "daily", CACert: "issuer-ca.pem"}
		f.Backup = rig.Backup{To: "backups", Recipients: []string{ageKeyPair(r, "key.txt")}}
	})
	r.Stage("install", func(r *rig.Rig) { atDesk(r, "slipway apply --yes").OK() })
	r.Stage("merge", testMergedContext)
	r.Case("names", testHostNames)
	r.Stage("remove", testRemoveSeveral)
	r.Case("oidc", func(r *rig.Rig) { testOIDCContext(r, provider) })
	r.Case("rotation", testContextAfterRotation)
	r.Case("history", testRestoredHistory)
}

func grants(r *rig.Rig) int {
	r.Helper()
	return strings.Count(atDesk(r, "slipway history").OK(), ", until ")
}

func testMergedContext(r *rig.Rig) {
	atDesk(r, "kubectl config set-context other --namespace=kept; slipway kubeconfig --merge").Exits(rig.Done, "/.kube/config")
	atDesk(r, "cd /; kubectl get nodes --output=wide").Exits(0, "cp1", "w1", r.Host("w1").Address)
	config := atDesk(r, "kubectl get --raw=/readyz; kubectl config view --raw").Exits(0, "namespace: kept", "--exec").Stdout
	r.Lacks("the kubeconfig", config, "client-key", "client-certificate")
	rig.Equal(r, "the certificates that were issued", grants(r), 1)

	// A certificate that has ended is replaced, in a shell that has neither the folder nor Slipway on its PATH.
	atDesk(r, "slipway kubeconfig --merge --user=ann --group=dev --ttl=10s --context=brief").OK()
	r.Eventually("the next certificate", func() error {
		atDesk(r, `k=$(command -v kubectl); cd /; PATH=/nowhere $k auth whoami`).Exits(0, "ann", "dev")
		if grants(r) < 3 {
			return errors.New("the first still lasts")
		}
		return nil
	})
	atDesk(r, "slipway kubeconfig --merge --context=other").Exits(rig.BadUsage, "Slipway did not write")
	atDesk(r, "slipway kubeconfig --merge").OK()
}

func testHostNames(r *rig.Rig) {
	before := pids(r.Hosts()...)
	publishNames(r, map[string]string{"w1": "cp2", "cp2": "w1"})
	stays := "w1.lab.test now resolves to " + r.Host("cp2").Address + ", and its node stays at " + r.Host("w1").Address
	atDesk(r, "slipway apply --yes").Exits(rig.Done, "Nothing to do", stays)
	atDesk(r.WithEmptyCache(), "slipway apply --yes").Exits(rig.Done, "Nothing to do", stays)

	r.WriteFile("hosts", "")
	atDesk(r, "slipway apply --yes").Exits(rig.Done, "Nothing to do")
	atDesk(r, "slipway ssh w1.lab.test -- hostname").Exits(rig.Done, "w1")
	atDesk(r, `rm "$HOME"/.kube/cache/slipway/*.pem; cd /; kubectl get nodes`).Exits(0, "w1")
	atDesk(r.WithEmptyCache(), "slipway status").Exits(rig.BadUsage, "cp1.lab.test cannot be resolved")
	atDesk(r.WithEmptyCache(), "slipway validate").OK()
	rig.Equal(r, "the processes", pids(r.Hosts()...), before)
}

// testRemoveSeveral does without DNS, also for the node that the file no longer lists.
func testRemoveSeveral(r *rig.Rig) {
	r.WriteFile("hosts", "")
	keep := func(names ...string) {
		r.Edit(func(f *rig.File) {
			f.Nodes = slices.DeleteFunc(f.Nodes, func(n rig.Node) bool { return !slices.Contains(names, n.Name) })
		})
	}
	atDesk(r, "slipway remove --yes w1 cp1 cp2 cp3").Exits(rig.Refused, "etcd's only member")
	r.Lacks("the Nodes", atDesk(r, "kubectl get nodes").OK(), "SchedulingDisabled")

	keep("cp1", "cp2", "cp3")
	removal := atDesk(r, "slipway remove --yes cp3 w1 cp2").Exits(rig.Done, "Removed cp3, w1, cp2", "delete cp3, cp2 from")
	r.Log(removal.Output())
	for _, name := range []string{"cp2", "cp3", "w1"} {
		rig.Equal(r, "whether "+name+" still has its keys", r.Host(name).Exists(caCert), false)
	}
	rig.Equal(r, "the Nodes", atDesk(r, "kubectl get nodes --output=name").OK(), "node/cp1\n")
	rig.Equal(r, "etcd's members", strings.Count(r.Host("cp1").Etcdctl("member", "list").OK(), "\n"), 1)
	keep("cp1")
	atDesk(r, "slipway apply --yes --allow outage").OK()
}

// testOIDCContext has a stand-in for kubelogin, which prints a token if it is asked for the right one.
func testOIDCContext(r *rig.Rig, provider rig.Issuer) {
	r.WriteFile("bin/kubectl-oidc_login", fmt.Sprintf(`#!/bin/sh -e
test "$1 $2 $3" = "get-token --oidc-issuer-url=%s --oidc-client-id=daily"
echo "${4#--certificate-authority-data=}" | base64 -d | cmp - %s
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}'
`, provider.URL, r.Path("issuer-ca.pem"), provider.Token(map[string]any{"sub": "bob", "aud": "daily"})))
	before := grants(r)
	atDesk(r, "chmod +x bin/*; slipway kubeconfig --oidc >theirs; KUBECONFIG=mine slipway kubeconfig --oidc --merge").OK()
	for _, file := range []string{"theirs", "mine"} {
		r.Eventually("a login with "+file, func() error { return atDesk(r, "kubectl --kubeconfig="+file+" auth whoami | grep oidc:bob").Err() })
	}
	rig.Equal(r, "the certificates that were issued", grants(r), before)
}

func testContextAfterRotation(r *rig.Rig) {
	atDesk(r, "slipway rotate ca cluster --pods=keep --allow outage --yes").Exits(rig.Done, "--merge")
	told := atDesk(r, "cd /; kubectl get nodes").Exits(1, "CA was rotated").Stderr
	advice := regexp.MustCompile(`run: (slipway .*)`).FindStringSubmatch(told)
	if advice == nil {
		r.Fatalf("no command in %s", told)
	}
	atDesk(r, "cd /; "+advice[1]+"; kubectl get nodes").Exits(0, "cp1")
	rig.Equal(r, "the contexts", len(strings.Fields(atDesk(r, "kubectl config get-contexts --output=name").OK())), 3)
}

func testRestoredHistory(r *rig.Rig) {
	type history struct {
		Runs []struct{ ID, Command, Result string }
	}
	read := func() history { return rig.Decode[history](r, atDesk(r, "slipway history --output=json").OK()) }
	atDesk(r, "slipway backup; slipway backup list").Exits(rig.Done, "verified")
	before := read().Runs

	r.Host("cp1").Wipe()
	publishNames(r, nil)
	atDesk(r, "slipway restore --from backups --identity key.txt --allow outage --yes").OK()
	after := read().Runs
	rig.Equal(r, "the history before the restore", after[:len(after)-1], before)
	r.Contains("the last run", after[len(after)-1].Command, "restore")
	atDesk(r, "cd /; kubectl get nodes").Exits(0, "cp1")
}
