package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Programs that go into an image without being an artifact themselves.
const (
	etcdctl = release.Etcdctl
	nft     = "nft"
)

// families are the programs that are released together, and so must have one
// version. The first is Kubernetes.
var families = [][]string{
	{release.Kubelet, release.Kubectl, release.APIServer, release.ControllerManager, release.Scheduler, release.KubeProxy},
	{release.Containerd, release.ContainerdShim, release.Ctr},
	{release.Etcd, etcdctl},
	release.CNIPlugins(),
}

// Source is a folder of binaries that was found complete and consistent.
type Source struct {
	Kubernetes release.Version
	// Arch is a GOARCH value.
	Arch string

	programs map[string]program
	// iptables and ipvs are empty where the machine lacks the programs of that mode of kube-proxy.
	iptables, ipvs []File
}

type program struct {
	file    string
	arch    string
	version string
	// runtime is the loader and the libraries, for a program in an image.
	runtime []File
}

// Scan examines the binaries in dir, running each to learn its version, and
// reports all that is missing or does not fit together.
func Scan(ctx context.Context, dir string) (*Source, error) {
	return scanner{dir: dir, root: "/", ask: runProgram}.scan(ctx)
}

type scanner struct {
	dir string
	// root is the system that provides loaders, libraries and nft.
	root string
	ask  asker
}

func (s scanner) scan(ctx context.Context) (*Source, error) {
	if info, err := os.Stat(s.dir); err != nil {
		return nil, fmt.Errorf("folder of binaries %s: %w", s.dir, withoutPath(err))
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder of binaries", s.dir)
	}

	names := slices.Concat(release.Binaries(), release.Images(), []string{etcdctl, nft})
	programs, failures := make([]program, len(names)), make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(workers())
	for i, name := range names {
		group.Go(func() error {
			programs[i], failures[i] = s.examine(ctx, name)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	source := &Source{programs: map[string]program{}}
	var missing, problems []string
	for i, name := range names {
		source.programs[name] = programs[i]
		switch err := failures[i]; {
		case errors.Is(err, errMissing):
			missing = append(missing, name)
		case err != nil:
			problems = append(problems, name+": "+err.Error())
		}
	}
	if len(missing) > 0 {
		problems = slices.Insert(problems, 0, "missing: "+strings.Join(missing, ", "))
	}
	if problems = append(problems, source.settle(names)...); len(problems) > 0 {
		return nil, fmt.Errorf("cannot make a bundle from %s:\n  %s", s.dir, strings.Join(problems, "\n  "))
	}
	var err error
	if source.iptables, err = iptablesFiles(s.root, source.Arch); err != nil {
		return nil, fmt.Errorf("iptables, for kube-proxy's image: %w", err)
	}
	if source.ipvs, err = ipvsFiles(s.root, source.Arch); err != nil {
		return nil, fmt.Errorf("the programs of ipvs mode, for kube-proxy's image: %w", err)
	}
	return source, nil
}

var errMissing = errors.New("missing")

// examine returns as much as it learnt, also with an error.
func (s scanner) examine(ctx context.Context, name string) (p program, err error) {
	if p.file, err = s.locate(name); err != nil {
		return p, err
	}
	l, err := readLinkage(p.file)
	if err != nil {
		return p, err
	}
	p.arch = l.arch
	if !slices.Contains(release.Binaries(), name) {
		if p.runtime, err = runtimeFiles(s.root, l); err != nil {
			return p, err
		}
	}
	if name != nft {
		p.version, err = detectVersion(ctx, s.ask, name, p.file)
	}
	return p, err
}

func (s scanner) locate(name string) (string, error) {
	dirs, notFound := []string{s.dir}, errMissing
	if name == nft {
		for _, dir := range []string{"usr/sbin", "sbin", "usr/bin"} {
			dirs = append(dirs, filepath.Join(s.root, dir))
		}
		notFound = errors.New("kube-proxy's image needs it: install nftables on this machine, or put nft in the folder")
	}
	for _, dir := range dirs {
		file := filepath.Join(dir, name)
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			return file, nil
		}
	}
	return "", notFound
}

// settle sets the architecture and the Kubernetes version, and says where the
// programs disagree.
func (s *Source) settle(names []string) (problems []string) {
	var conflict string
	if s.Arch, conflict = s.agree(names, func(p program) string { return p.arch }); conflict != "" {
		problems = append(problems, "architectures differ: "+conflict)
	}
	for i, family := range families {
		version, conflict := s.agree(family, func(p program) string { return p.version })
		if conflict != "" {
			problems = append(problems, "versions differ: "+conflict)
		}
		if i > 0 || version == "" {
			continue
		}
		var err error
		if s.Kubernetes, err = release.ParseVersion(version); err == nil {
			err = s.Kubernetes.CheckSupported()
		}
		if err != nil {
			problems = append(problems, "Kubernetes "+err.Error())
		}
	}
	return problems
}

// agree returns the one value that the named programs have, or else says which
// has which. Programs without a value do not count.
func (s *Source) agree(names []string, field func(program) string) (value, conflict string) {
	var values []string
	holders := map[string][]string{}
	for _, name := range names {
		v := field(s.programs[name])
		if v == "" {
			continue
		}
		if holders[v] == nil {
			values = append(values, v)
		}
		holders[v] = append(holders[v], name)
	}
	if len(values) == 1 {
		return values[0], ""
	}
	for i, v := range values {
		values[i] = fmt.Sprintf("%s (%s)", v, strings.Join(holders[v], ", "))
	}
	return "", strings.Join(values, " and ")
}
