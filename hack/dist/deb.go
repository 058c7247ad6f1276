package main

import (
	"crypto/md5"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

const control = `Package: slipway
Version: %s
Architecture: %s
Maintainer: The Slipway Authors
Installed-Size: %d
Section: admin
Priority: optional
Description: highly available Kubernetes on hosts reachable over SSH
 Slipway turns Linux hosts into an unmodified upstream Kubernetes cluster, and
 keeps it equal to one file. Install it on the workstation, not on the hosts.
`

var (
	tagged     = regexp.MustCompile(`^v?(\d+\.\d+\.\d+)(.*)$`)
	afterTag   = regexp.MustCompile(`-(\d+-g[0-9a-f]+|dirty)`)
	notVersion = regexp.MustCompile(`[^A-Za-z0-9.+~]`)
)

// debianVersion sorts a pre-release before its release, and later commits after it.
func debianVersion(described string) string {
	version := "0.0.0+" + described
	if m := tagged.FindStringSubmatch(described); m != nil {
		version = m[1] + afterTag.ReplaceAllString(m[2], "+$1")
		if rest, early := strings.CutPrefix(version, m[1]+"-"); early {
			version = m[1] + "~" + rest
		}
	}
	return notVersion.ReplaceAllString(version, ".")
}

// writeDeb has no maintainer scripts, so nothing is enabled or started.
func (r release) writeDeb(name, arch string, files []file) error {
	root, err := os.MkdirTemp("", "slipway-deb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	defer syscall.Umask(syscall.Umask(0o022))

	var sums []byte
	size := 0
	for _, f := range files {
		sums, size = fmt.Appendf(sums, "%x  %s\n", md5.Sum(f.content), f.installed), size+len(f.content)>>10+1
	}
	for _, f := range append(slices.Clip(files),
		file{installed: "DEBIAN/control", mode: 0o644, content: fmt.Appendf(nil, control, debianVersion(r.version), arch, size)},
		file{installed: "DEBIAN/md5sums", mode: 0o644, content: sums},
	) {
		path := filepath.Join(root, f.installed)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.content, f.mode)); err != nil {
			return err
		}
	}
	// The program follows the link to find its agents, which stay off the PATH.
	bin := filepath.Join(root, "usr/bin")
	if err := errors.Join(os.Chmod(root, 0o755), os.Mkdir(bin, 0o755), os.Symlink("../lib/slipway/slipway", bin+"/slipway")); err != nil {
		return err
	}
	build := exec.Command("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, filepath.Join(r.to, name))
	build.Env = append(os.Environ(), fmt.Sprint("SOURCE_DATE_EPOCH=", r.time.Unix()))
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("dpkg-deb: %w\n%s", err, out)
	}
	return nil
}
