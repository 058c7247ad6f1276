package pki

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// stages returns the key set at each stage of a rotation, and after its end.
func stages(files Files, r state.Rotation, from Authorities) map[state.RotationStage]Files {
	sets := map[state.RotationStage]Files{}
	for _, r.Stage = range r.Stages() {
		files = must(Advance(files, &r, from, now))
		sets[r.Stage] = files
	}
	sets["end"] = must(Advance(files, nil, from, now))
	return sets
}

func wantChanged(t *testing.T, after Files, paths ...string) {
	t.Helper()
	all := maps.Clone(keys)
	maps.Copy(all, after)
	maps.DeleteFunc(all, func(path string, _ []byte) bool { return bytes.Equal(keys[path], after[path]) })
	if got := slices.Sorted(maps.Keys(all)); !slices.Equal(got, paths) {
		t.Errorf("the rotation changed %v, want %v", got, paths)
	}
}

func TestACAIsTrustedBeforeItSignsAndAfterItsSuccessorDoes(t *testing.T) {
	const etcd = state.EtcdCA
	sets, key := stages(keys, state.Rotation{Kind: state.RotateCA, CAs: []state.CA{etcd}}, own), must(NewKey())
	leaf := func(files Files) []byte {
		return must(Sign(files[etcd.CertPath()], files[etcd.KeyPath()], state.Subject{}, must(key.Request(state.Subject{})), now, own.Lifetime))
	}
	trusts := func(files Files, cert []byte) bool {
		return inspect(cert, key.PEM, files[etcd.CertPath()]).Problem == ""
	}
	order := []Files{keys, sets[state.TrustStage], sets[state.SwitchStage], sets[state.DropStage], sets["end"]}
	for i := range order[1:] {
		if !trusts(order[i], leaf(order[i+1])) || !trusts(order[i+1], leaf(order[i])) {
			t.Errorf("the stages %d and %d do not accept each other's certificates", i, i+1)
		}
		if signer := order[i+1][etcd.SignerPath()]; signer != nil && inspect(leaf(order[i+1]), key.PEM, signer).Problem != "" {
			t.Errorf("the signer's file of stage %d is not the signer's", i+1)
		}
	}
	if trusts(sets["end"], leaf(keys)) {
		t.Error("the old CA is still trusted")
	}
	wantChanged(t, sets["end"], etcd.CertPath(), etcd.KeyPath())
}

func TestANewCANeedsANewKey(t *testing.T) {
	const ca = state.ClusterCA
	same := Authorities{Given: map[state.CA]Authority{ca: {keys[ca.CertPath()], keys[ca.KeyPath()]}}}
	_, err := Advance(keys, &state.Rotation{Kind: state.RotateCA, Stage: state.TrustStage, CAs: []state.CA{ca}}, same, now)
	if err == nil || !strings.Contains(err.Error(), "the old one's key") {
		t.Errorf("got %v", err)
	}
}

func TestAnExpiryUndoesAnOpenRotationOfThatCAAlone(t *testing.T) {
	const expired, other = state.ClusterCA, state.EtcdCA
	trust := stages(keys, state.Rotation{Kind: state.RotateCA, CAs: []state.CA{expired, other}}, own)[state.TrustStage]
	replaced := stages(trust, state.Rotation{Kind: state.RotateCA, CAs: []state.CA{expired}, Expired: true}, own)[state.PodStage]
	if cert := replaced[expired.CertPath()]; len(certificates(cert)) != 1 || !bytes.Equal(cert, replaced[expired.SignerPath()]) || replaced[expired.Next().KeyPath()] != nil {
		t.Error("something is left of the CA that expired, or of its successor")
	}
	resumed := must(Advance(replaced, &state.Rotation{Kind: state.RotateCA, Stage: state.TrustStage, CAs: []state.CA{other}, Resumed: true}, own, now))
	if !bytes.Equal(resumed[other.CertPath()], trust[other.CertPath()]) {
		t.Error("the stage that was resumed has other keys")
	}
}

func TestACAFromVaultLeavesNoKey(t *testing.T) {
	cert := must(NewKeySet(own, false, now))[state.ClusterCA.CertPath()]
	from := Authorities{Given: map[state.CA]Authority{state.ClusterCA: {Cert: cert}}}
	for _, expired := range []bool{false, true} {
		end := stages(keys, state.Rotation{Kind: state.RotateCA, CAs: []state.CA{state.ClusterCA}, Expired: expired}, from)["end"]
		if _, hasKey := end[state.ClusterCA.KeyPath()]; hasKey || !bytes.Equal(end[state.ClusterCA.CertPath()], cert) {
			t.Errorf("after an expiry: %v; the set has %v", expired, slices.Sorted(maps.Keys(end)))
		}
	}
}

func TestTheFirstAccountKeyIsTheSigners(t *testing.T) {
	sets := stages(keys, state.Rotation{Kind: state.RotateAccountKey}, own)
	old, next := keys[layout.AccountPublicKeys], sets["end"][layout.AccountPublicKeys]
	for stage, want := range map[state.RotationStage][][]byte{
		state.TrustStage:  {keys[layout.AccountKey], old, next},
		state.SwitchStage: {sets["end"][layout.AccountKey], next, old},
		state.DropStage:   {sets["end"][layout.AccountKey], next},
	} {
		if !bytes.Equal(slices.Concat(sets[stage][layout.AccountKey], sets[stage][layout.AccountPublicKeys]), slices.Concat(want...)) {
			t.Errorf("the stage %s has other keys", stage)
		}
	}
	wantChanged(t, sets["end"], layout.AccountKey, layout.AccountPublicKeys)
}

func TestANewAccountKeyReplacesSeveral(t *testing.T) {
	adopted := maps.Clone(keys)
	adopted[layout.AccountPublicKeys] = stages(keys, state.Rotation{Kind: state.RotateAccountKey}, own)[state.TrustStage][layout.AccountPublicKeys]
	sets := stages(adopted, state.Rotation{Kind: state.RotateAccountKey}, own)
	old := adopted[layout.AccountPublicKeys]
	next := bytes.TrimPrefix(sets[state.TrustStage][layout.AccountPublicKeys], old)
	if !bytes.Equal(sets[state.SwitchStage][layout.AccountPublicKeys], slices.Concat(next, old)) || !bytes.Equal(sets["end"][layout.AccountPublicKeys], next) {
		t.Error("the new key does not come first, and stay alone")
	}
}

func TestEncryptionStages(t *testing.T) {
	files := keys
	for _, c := range []struct{ key, trust, use, drop string }{
		{"key2", "key1 key2 -", "key2 key1 -", "key2 -"},
		{"", "key2 -", "- key2", "-"},
		{"key9", "- key9", "key9 -", "key9 -"},
	} {
		sets := stages(files, state.Rotation{Kind: state.RotateEncryptionKey, Key: c.key}, own)
		for stage, want := range map[state.RotationStage]string{state.TrustStage: c.trust, state.SwitchStage: c.use, state.DropStage: c.drop} {
			var names []string
			providers, _, err := readRules(sets[stage][layout.EncryptionConfig])
			for _, p := range must(providers, err) {
				names = append(names, cmp.Or(p.name(), "-"))
			}
			if got := strings.Join(names, " "); got != want {
				t.Errorf("to %q, the stage %s has %s, want %s", c.key, stage, got, want)
			}
		}
		files = sets["end"]
	}
	if _, err := Advance(keys, &state.Rotation{Kind: state.RotateEncryptionKey, Stage: state.DropStage, Key: "key5"}, own, now); err == nil {
		t.Error("the only key was dropped for one that is not there")
	}
}
