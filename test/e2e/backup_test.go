//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// ageKeyPair writes a private key to the working folder, and returns its public key.
func ageKeyPair(r *rig.Rig, identityFile string) (recipient string) {
	r.Helper()
	identity, err := age.GenerateX25519Identity()
	r.NoError(err)
	r.WriteFile(identityFile, identity.String()+"\n")
	return identity.Recipient().String()
}

type backupEntry struct {
	Location, State string
	Secrets         int
}

// takeBackup runs slipway backup.
func takeBackup(r *rig.Rig, to, recipient string, flags ...string) backupEntry {
	r.Helper()
	return rig.Decode[backupEntry](r, r.Slipway(append([]string{"backup", "--to", to, "--recipient", recipient, "--output=json"}, flags...)...).OK())
}

func listBackups(r *rig.Rig, source string) []backupEntry {
	r.Helper()
	return rig.Decode[struct{ Backups []backupEntry }](r, r.Slipway("backup", "list", source, "--output=json").OK()).Backups
}

func testBackup(r *rig.Rig) {
	r = r.Elsewhere().StartS3()
	kube, recipient := r.Kube(), ageKeyPair(r, "key.txt")
	kube.Run("create", "secret", "generic", "backed-up", "--from-literal=key=value")
	defer kube.Run("delete", "secret", "backed-up")
	secrets := len(strings.Fields(kube.Run("get", "secrets", "--all-namespaces", "--output=name")))
	verify := func(source string) rig.Result { return r.Slipway("backup", "verify", source, "--identity=key.txt") }

	r.Slipway("backup", "--to=one.age", "--recipient", recipient).Exits(rig.Done, "Wrote one.age", "verified")
	verify("one.age").Exits(rig.Done, fmt.Sprint(secrets, ", all readable"))
	r.Slipway("backup", "--to=one.age", "--recipient", recipient).Exits(rig.Failed, "one.age exists")
	r.Slipway("history").Exits(rig.Done, "backup --recipient="+recipient+" --to=one.age")

	archive, err := os.ReadFile(r.Path("one.age"))
	r.NoError(err)
	r.Lacks("the archive", string(archive), "PRIVATE KEY", "/registry/")
	r.WriteFile("short.age", string(archive[:len(archive)-1]))
	verify("short.age").Exits(rig.Failed, "truncated")
	archive[len(archive)/2]++
	r.WriteFile("altered.age", string(archive))
	verify("altered.age").Exits(rig.Failed, "altered")
	ageKeyPair(r, "other.txt")
	r.Slipway("backup", "verify", "one.age", "--identity=other.txt").Exits(rig.Failed, "another key")

	for _, to := range []string{"folder", "s3://backups/kept"} {
		takeBackup(r, to, recipient)
		kept := []backupEntry{takeBackup(r, to, recipient, "--keep=2"), takeBackup(r, to, recipient, "--keep=2")}
		rig.Equal(r, "the backups in "+to, listBackups(r, to), kept)
		rig.Equal(r, "the Secrets in the newest", kept[1].Secrets, secrets)
		verify(to).Exits(rig.Done, kept[1].Location+" is verified")
	}

	// A damaged backup does not push a good one out.
	before := listBackups(r, "folder")
	r.NoError(os.Truncate(r.Path(before[1].Location), 1000))
	before[1].State = "damaged"
	newest := takeBackup(r, "folder", recipient, "--keep=2")
	rig.Equal(r, "the backups beside a damaged one", listBackups(r, "folder"), append(before, newest))
	r.Slipway("backup", "list", "folder").Exits(rig.Done, path.Base(newest.Location), "truncated")

	r.WithEnv("AWS_SECRET_ACCESS_KEY=wrong").Slipway("backup", "--to=s3://backups/kept", "--recipient", recipient).Exits(rig.Failed, "refused the credentials")
	for _, h := range r.ControlPlanes() {
		r.Lacks("the records on "+h.Name, h.Run("ls", "-A", "/var/lib/slipway"), "backup")
	}
}

type etcdStatus struct {
	EtcdMembers []struct {
		Name        string
		Leader      bool
		Size, Quota int
	}
	EtcdAlarms []struct{ Alarm string }
}

func etcdStatusOf(r *rig.Rig, code int) etcdStatus {
	r.Helper()
	return rig.Decode[etcdStatus](r, r.Slipway("status", "--output=json").Exits(code).Stdout)
}

// testNoSpace needs three members whose quota-backend-bytes is small, such as 32 MiB.
func testNoSpace(r *rig.Rig) {
	kube := r.Kube()
	quota, err := strconv.Atoi(strings.Join(r.Host("cp1").Process("etcd").Flag("quota-backend-bytes"), ""))
	r.NoError(err)
	kube.Run("create", "configmap", "ballast")
	// The hosts would clear the alarm by themselves.
	signalUpkeep(r, "STOP")
	defer signalUpkeep(r, "CONT")

	// Old revisions fill it. If the API server compacts them meanwhile, it takes another round.
	r.Eventually("etcd to run out of space", func() error {
		for range 2 * quota >> 20 {
			if res := r.Host("cp1").FeedEtcdctl(strings.NewReader(strings.Repeat("x", 1<<20)), "put", "/filler"); strings.Contains(res.Stderr, "database space exceeded") {
				return nil
			}
		}
		return errors.New("it takes every write")
	})
	kube.Try("create", "configmap", "after-no-space").Exits(1, "database space exceeded")
	r.Slipway("status").Exits(rig.Attention, "NOSPACE", "slipway etcd defrag", "of its quota")
	full := etcdStatusOf(r, rig.Attention)
	if len(full.EtcdAlarms) == 0 || full.EtcdAlarms[0].Alarm != "NOSPACE" {
		r.Errorf("status has the alarms %v", full.EtcdAlarms)
	}
	r.Apply().Exits(rig.Failed, "NOSPACE")
	kube.Run("delete", "configmap", "ballast") // the way out for live data
	takeBackup(r, r.Path("no-space"), ageKeyPair(r, "no-space.txt"))

	// An edit that cannot be applied while etcd is full must not hide a member.
	edited := r.Elsewhere()
	edited.Edit(func(f *rig.File) { f.Node(r.Host("cp3")).Role = "worker" })
	var order []string
	for _, e := range edited.Slipway("etcd", "defrag", "--yes", "--output=json").Exits(rig.Done).Events() {
		if e.Component == "etcd" && (e.Kind == "started" || e.Kind == "done") {
			order = append(order, e.Node)
		}
	}
	if order = slices.Compact(order); len(order) != len(full.EtcdMembers) {
		r.Fatalf("the members were worked on in the order %v, want one at a time", order)
	}
	kube.Run("create", "configmap", "after-no-space")
	kube.Run("delete", "configmap", "after-no-space")
	r.Host("cp1").Etcdctl("del", "/filler").OK()

	// The scheduler and the controller manager may have lost their leases meanwhile.
	r.Eventually("a healthy cluster", func() error { return r.Slipway("status").Err() })
	for i, m := range etcdStatusOf(r, rig.Done).EtcdMembers {
		if m.Quota != quota || m.Size == 0 || m.Size > quota/2 {
			r.Errorf("%s has %d bytes of %d, want under half of %d", m.Name, m.Size, m.Quota, quota)
		}
		if m.Leader && full.EtcdMembers[i].Leader {
			rig.Equal(r, "the member that came last", order[len(order)-1], m.Name)
		}
	}
}
