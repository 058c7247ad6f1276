package clusterfile

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const binaryContent = "\x30\x82\xff\x00"

// workstation has what testdata/full.yaml refers to, in dir.
func workstation(dir string, env map[string]string) Sources {
	files := map[string]string{
		dir + "/secrets/passphrase": "open sesame\r\n",
		dir + "/secrets/webhook":    "webhook key\n",
		dir + "/oidc-ca.crt":        binaryContent,
	}
	return Sources{
		LookupEnv: func(name string) (string, bool) { v, ok := env[name]; return v, ok },
		ReadFile: func(path string) ([]byte, error) {
			if text, ok := files[path]; ok {
				return []byte(text), nil
			}
			return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
		},
		Home: "/home/ops",
	}
}

func resolveFull(t *testing.T, dir string, env map[string]string) *Cluster {
	t.Helper()
	c := mustParse(t, readTestFile(t, "testdata/full.yaml"))
	if err := c.Resolve(dir, workstation(dir, env)); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestResolve(t *testing.T) {
	c := resolveFull(t, "/work", map[string]string{"API_TOKEN": "t0ken"})
	token := c.Nodes[0].Components.Kubelet.Env["TOKEN"]
	ssh, api := c.Nodes[0].SSH, c.Nodes[0].Components.APIServer
	equal(t, "paths",
		[]string{c.Bundles[0], ssh.IdentityFile, c.Nodes[2].SSH.Jump[0].IdentityFile, ssh.Passphrase.File, api.Files[0].Source},
		[]string{"/work/k8s-1.34.3", "/home/ops/.ssh/id_ed25519", "/work/keys/other", "/work/secrets/passphrase", "/work/oidc-ca.crt"})
	equal(t, "values",
		[]string{ssh.Jump[1].Passphrase.Reveal(), token.Reveal(), api.Files[0].Content.Reveal(), api.Files[1].Content.Reveal()},
		[]string{"open sesame", "t0ken", binaryContent, "webhook key\n"})
	equal(t, "secret values", c.SecretValues(), []string{"webhook key\n", "open sesame", "webhook key", "t0ken"})

	printed := fmt.Sprintf("%v %+[1]v %#[1]v %s", c, yamltree.ToJSON(c))
	for _, secret := range c.SecretValues() {
		if strings.Contains(printed, secret) {
			t.Errorf("printing the cluster shows %q", secret)
		}
	}
}

func TestEnvironmentOverridesLogin(t *testing.T) {
	c := resolveFull(t, "/work", map[string]string{"API_TOKEN": "t", EnvSSHUser: "ci", EnvSSHIdentity: "~/ci"})
	var logins []string
	for _, s := range slices.Concat(Jumps{c.Nodes[0].SSH}, c.Nodes[0].SSH.Jump, c.Nodes[2].SSH.Jump) {
		logins = append(logins, s.User+" "+s.IdentityFile)
	}
	equal(t, "logins", logins, []string{"ci /home/ops/ci", "gate /home/ops/ci", "ci /home/ops/ci", "ci /work/keys/other"})

	c = mustParse(t, minimal+"ssh: {identityFile: key, passphrase: {env: UNSET}}")
	if err := c.Resolve("/work", workstation("/work", map[string]string{EnvSSHIdentity: "/ci"})); err != nil {
		t.Fatal(err)
	}
	equal(t, "the passphrase of a key that is not used", c.Nodes[0].SSH.Passphrase, nil)
}

func TestResolveProblems(t *testing.T) {
	c := mustParse(t, header+manyNodes(3)+`bundles: [~other/bundle]
components:
  kubelet:
    env: {A: {env: UNSET}, B: {env: EMPTY}, C: {file: oidc-ca.crt}}
    files: [{name: a, path: /a, source: gone}]
`)
	err := c.Resolve("/work", workstation("/work", map[string]string{"EMPTY": ""}))
	equal(t, "problems", fmt.Sprint(err), `9:11: bundles[0]: cannot expand ~other/bundle: only ~/ is understood, so give the full path
12:20: components.kubelet.env.A.env: the environment variable UNSET is not set
12:37: components.kubelet.env.B.env: the environment variable EMPTY is empty
12:55: components.kubelet.env.C.file: the secret holds a NUL byte, which only the content of a file may
13:41: components.kubelet.files[0].source: open /work/gone: file does not exist`)
}

func TestASourceWithAPrivateKeyIsASecret(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nY2VydA==\n-----END CERTIFICATE-----\n"
	key := func(kind string) string {
		return "-----BEGIN " + kind + " KEY-----\na2V5\n-----END " + kind + " KEY-----\n"
	}
	for name, c := range map[string]struct {
		text, more string
		secret     bool
		mode       Mode
	}{
		"a key":               {key("PRIVATE"), "", true, 0o600},
		"after a certificate": {certificate + key("EC PRIVATE"), "", true, 0o600},
		"with a wide mode":    {key("RSA PRIVATE"), ", mode: 0444", true, 0o400},
		"in UTF-16":           {asUTF16(key("PRIVATE")), "", true, 0o600},
		"a public key":        {key("PUBLIC"), "", false, 0o644},
		"a certificate":       {certificate, "", false, 0o644},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := mustParse(t, header+manyNodes(2)+"components: {kubelet: {files: [{name: a, path: /a, source: tls.pem"+c.more+"}]}}")
			src := workstation("/work", nil)
			src.ReadFile = func(path string) ([]byte, error) {
				equal(t, "the file that is read", path, "/work/tls.pem")
				return []byte(c.text), nil
			}
			if err := cluster.Resolve("/work", src); err != nil {
				t.Fatal(err)
			}
			for _, n := range cluster.Nodes {
				f := n.Components.Kubelet.Files[0]
				equal(t, "content", f.Content.Reveal(), c.text)
				equal(t, "mode", f.Mode, c.mode)
				equal(t, "whether it is a secret", f.Content.Secret != nil, c.secret)
			}
			equal(t, "whether logs are cleared of it", slices.Contains(cluster.SecretValues(), c.text), c.secret)
			record, err := cluster.Record()
			if err != nil {
				t.Fatal(err)
			}
			equal(t, "whether the applied spec has it", strings.Contains(string(record), base64.StdEncoding.EncodeToString([]byte(c.text))), !c.secret)
			equal(t, "whether the applied spec refers to it", strings.Contains(string(record), `"tls.pem"`), c.secret)
		})
	}
}

func TestAPrivateKeyInPlaceIsForRootByDefault(t *testing.T) {
	c := mustParse(t, minimal+`components: {kubelet: {files: [
  {name: a, path: /a, content: "-----BEGIN PRIVATE KEY-----"},
  {name: b, path: /b, content: "-----BEGIN PRIVATE KEY-----", mode: 0640}]}}`)
	files := c.Nodes[0].Components.Kubelet.Files
	equal(t, "modes", []Mode{files[0].Mode, files[1].Mode}, []Mode{0o600, 0o640})
}

// asUTF16 writes ASCII as Windows' PowerShell does.
func asUTF16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

func TestATextSecretReadsTheSameWithAByteOrderMark(t *testing.T) {
	for _, content := range []string{"s3cret\n", "\xef\xbb\xbfs3cret\r\n", asUTF16("s3cret\r\n")} {
		src := workstation("/work", nil)
		src.ReadFile = func(string) ([]byte, error) { return []byte(content), nil }
		c := mustParse(t, minimal+`ssh: {password: {file: a}, passphrase: {file: a}}
runtime: {registries: [{name: a.io, username: u, password: {file: a}}]}
components: {kubelet: {env: {A: {file: a}}}}
addons: [{name: a, chart: ./chart, secretValues: {a: {file: a}}}]
`)
		if err := c.Resolve("/work", src); err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		n := c.Nodes[0]
		equal(t, fmt.Sprintf("the secrets in %q", content), []string{
			n.SSH.Password.Reveal(), n.SSH.Passphrase.Reveal(), n.Runtime.Registries[0].Password.Reveal(),
			n.Components.Kubelet.Env["A"].Reveal(), c.Addons[0].SecretValues["a"].Reveal(),
		}, slices.Repeat([]string{"s3cret"}, 5))

		c = mustParse(t, minimal+"files: [{name: a, path: /srv/a, content: {file: a}}]")
		if err := c.Resolve("/work", src); err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		equal(t, "a file's content", c.Files[0].Content.Reveal(), content)
		equal(t, fmt.Sprintf("whether the text of %q is masked", content), slices.Contains(c.SecretValues(), "s3cret"), true)
	}
}
