package kubeconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHome gives the test a home folder of its own, and returns the path of the kubeconfig in it.
func newHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", "")
	return filepath.Join(home, ".kube", "config")
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func read(t *testing.T, path string) *api.Config {
	t.Helper()
	config, err := clientcmd.LoadFromFile(path)
	check(t, err)
	return config
}

func prod() Context {
	return Context{
		Name: "me@prod", Server: "https://prod.invalid", CA: []byte("first"), ClusterFile: "/sites/prod.yaml",
		Exec: Exec("/bin/slipway", []string{"kubeconfig", "--exec"}),
	}
}

func merge(t *testing.T, c Context, wantFile string) *api.Config {
	t.Helper()
	check(t, c.CheckMerge())
	path, err := c.Merge()
	if err != nil || path != wantFile {
		t.Fatalf("merged into %q: %v, want %s", path, err, wantFile)
	}
	return read(t, path)
}

const others = `apiVersion: v1
kind: Config
current-context: work
clusters: [{name: work, cluster: {server: "https://work.invalid", certificate-authority: certs/ca.pem}}]
users: [{name: boss, user: {token: hunter2}}]
contexts: [{name: work, context: {cluster: work, user: boss, namespace: shop}}]
`

func TestAFirstMergeMakesAPrivateFile(t *testing.T) {
	path := newHome(t)
	config := merge(t, prod(), path)
	check(t, clientcmd.Validate(*config))
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm() != 0o600 || config.CurrentContext != "me@prod" || config.AuthInfos["me@prod"].Exec.Command != "/bin/slipway" {
		t.Errorf("got %v, %v and %+v", info, err, config)
	}
}

func TestOtherEntriesAndALinkStay(t *testing.T) {
	for name, text := range map[string]string{
		"plain": others, "from Windows": "\ufeff" + strings.ReplaceAll(others, "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			path, target := newHome(t), filepath.Join(t.TempDir(), "dotfile")
			write(t, target, text)
			check(t, os.Mkdir(filepath.Dir(path), 0o700))
			check(t, os.Symlink(target, path))
			merge(t, prod(), path)
			config := read(t, target)
			if len(config.Contexts) != 2 || config.Contexts["work"].Namespace != "shop" || config.AuthInfos["boss"].Token != "hunter2" ||
				config.Clusters["work"].CertificateAuthority != "certs/ca.pem" {
				t.Errorf("got %+v", config)
			}
		})
	}
}

func TestASecondMergeRenewsInPlaceAndKeepsEdits(t *testing.T) {
	inHome, first, second := newHome(t), filepath.Join(t.TempDir(), "first"), filepath.Join(t.TempDir(), "second")
	t.Setenv("KUBECONFIG", second)
	edited := merge(t, prod(), second)
	edited.Contexts["me@prod"].Namespace, edited.Clusters["me@prod"].ProxyURL = "mine", "socks5://localhost:1080"
	check(t, clientcmd.WriteToFile(*edited, second))
	write(t, first, others)
	t.Setenv("KUBECONFIG", first+":"+second)

	c := prod()
	c.CA, c.Server = []byte("second"), "https://moved.invalid"
	merge(t, c, second)
	c.ClusterFile = "/moved/prod.yaml"
	config := merge(t, c, second)
	if got := config.Clusters["me@prod"]; string(got.CertificateAuthorityData) != "second" || got.Server != c.Server || got.ProxyURL == "" ||
		config.Contexts["me@prod"].Namespace != "mine" || markOf(config.Contexts["me@prod"]).ClusterFile != c.ClusterFile {
		t.Errorf("got %+v", config)
	}
	if config := read(t, first); config.CurrentContext != "me@prod" || len(config.Contexts) != 1 {
		t.Errorf("the first file has %+v", config)
	}
	if _, err := os.Stat(filepath.Dir(inHome)); err == nil {
		t.Error("the home folder was written to, although KUBECONFIG is set")
	}
}

func TestWhatIsRefusedIsLeftAsItIs(t *testing.T) {
	path := newHome(t)
	merge(t, prod(), path)
	own, err := os.ReadFile(path)
	check(t, err)
	for _, c := range []struct{ text, name, want string }{
		{others, "work", "Slipway did not write"},
		{others, "boss", "Slipway did not write"},
		{string(own), "me@prod", "for the cluster of /sites/prod.yaml"},
		{"users: [{name: a, user: {token: *hunter2}}]", "new", "is no kubeconfig"},
	} {
		write(t, path, c.text)
		_, err := Context{Name: c.name, Server: "https://other.invalid", ClusterFile: "/other/prod.yaml"}.Merge()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
		if now, _ := os.ReadFile(path); string(now) != c.text {
			t.Errorf("%s: the file is now %s", c.name, now)
		}
	}

	write(t, path, others)
	write(t, path+".lock", "")
	if _, err := prod().Merge(); err == nil || !strings.Contains(err.Error(), "delete that lock") {
		t.Errorf("with a lock left behind: %v", err)
	}
}
