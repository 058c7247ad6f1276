// Command dist packs built programs for release. The Makefile runs it from the root of the repository.
//
//	dist -version VERSION -to FOLDER OS/ARCH...
//
// It takes slipway-OS-ARCH and the agents from bin, and the licences of what they link from the module cache.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// release is what all packages are made from.
type release struct {
	version string
	// time is that of every file, so that one commit gives the same bytes.
	time time.Time
	// source is the repository, and to the folder of the packages.
	source, to string
}

func main() {
	r := release{source: "."}
	flag.StringVar(&r.version, "version", "devel", "as git describe prints it")
	flag.StringVar(&r.to, "to", "dist", "the `folder` to write to")
	seconds := flag.Int64("time", time.Now().Unix(), "the files' time, in `seconds` since 1970")
	flag.Parse()
	r.time = time.Unix(*seconds, 0).UTC()
	if err := r.pack(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r release) pack(platforms []string) error {
	if len(platforms) == 0 {
		return errors.New("name a platform, such as linux/amd64")
	}
	shared, err := r.contents()
	if err == nil {
		err = os.MkdirAll(r.to, 0o755)
	}
	if err != nil {
		return err
	}
	var made []string
	for _, platform := range platforms {
		system, arch, _ := strings.Cut(platform, "/")
		if system != "linux" && system != "darwin" || !slices.Contains(architectures, arch) {
			return fmt.Errorf("%q is no platform: use linux or darwin, a slash, and amd64 or arm64", platform)
		}
		program, err := os.ReadFile(filepath.Join(r.source, "bin", "slipway-"+system+"-"+arch))
		if err != nil {
			return err
		}
		notices, err := r.notices(system, arch)
		if err != nil {
			return err
		}
		files := append(slices.Clip(shared), file{"slipway", "usr/lib/slipway/slipway", 0o755, program}, notices)
		name := fmt.Sprintf("slipway_%s_%s_%s.tar.gz", r.version, system, arch)
		if made, err = append(made, name), r.writeArchive(name, files); err == nil && system == "linux" {
			name = fmt.Sprintf("slipway_%s_%s.deb", debianVersion(r.version), arch)
			made, err = append(made, name), r.writeDeb(name, arch, files)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return r.writeChecksums(made)
}

// writeChecksums has the format of sha256sum.
func (r release) writeChecksums(names []string) error {
	var list []byte
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(r.to, name))
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Println(filepath.Join(r.to, name))
	}
	return os.WriteFile(filepath.Join(r.to, "SHA256SUMS"), list, 0o644)
}
