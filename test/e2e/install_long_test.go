//go:build e2e && long

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongInstall builds a cluster with each kind of installation of the last commit, once its clone is gone.
func TestLongInstall(t *testing.T) {
	b := rig.New(t).WithEnv(os.Environ()...)
	checkout, err := filepath.Abs("../..")
	b.NoError(err)
	b.Local("git", "clone", "--quiet", checkout, "clone").OK()
	b.Local("make", "-C", "clone", "dist", "PLATFORMS=linux/"+runtime.GOARCH).OK()
	b.WithEnv("CGO_ENABLED=0", "GOBIN="+b.Path("go")).Local("go", "-C", "clone", "install", "./cmd/...").OK()
	b.NoError(os.Rename(b.Path("clone/dist"), b.Path("dist")))
	b.NoError(os.RemoveAll(b.Path("clone")))

	b.Local("env", "-C", "dist", "sha256sum", "--check", "--strict", "SHA256SUMS").Exits(0, ".tar.gz: OK", ".deb: OK")
	only := func(pattern string) string {
		found, err := filepath.Glob(b.Path(pattern))
		if err != nil || len(found) != 1 {
			t.Fatalf("%s is %v, %v", pattern, found, err)
		}
		return found[0]
	}
	deb := only("dist/*.deb")
	b.Local("tar", "-xf", only("dist/*.tar.gz")).OK()
	b.Local("dpkg-deb", "--extract", deb, "deb").OK()

	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	h := r.Host("cp1")
	r.Case("dpkg installs and removes the package", func(r *rig.Rig) {
		content, err := os.ReadFile(deb)
		r.NoError(err)
		h.Write(rig.Scratch+"/slipway.deb", string(content))
		h.Run("dpkg", "--install", rig.Scratch+"/slipway.deb")
		r.Contains("the version", h.Run("slipway", "version"), "for Kubernetes")
		h.Run("dpkg", "--purge", "slipway")
		rig.Equal(r, "whether anything is left", h.Exists("/usr/lib/slipway") || h.Exists("/usr/bin/slipway"), false)
	})
	for name, program := range map[string]string{"archive": only("slipway_*/slipway"), "deb": b.Path("deb/usr/bin/slipway"), "go install": b.Path("go/slipway")} {
		r.Case(name, func(r *rig.Rig) {
			r.Host("cp1").Wipe()
			r = r.WithProgram(program)
			r.Apply().OK()
			awaitHealthy(r)
			r.Contains("the nodes", r.Kube().Run("get", "nodes"), " Ready")
		})
	}
}
