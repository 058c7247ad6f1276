package bundle

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A platform is an architecture that Kubernetes is released for.
type platform struct {
	arch    string // GOARCH
	machine elf.Machine
	order   elf.Data
	triplet string // of Debian's library folders
}

var platforms = []platform{
	{"amd64", elf.EM_X86_64, elf.ELFDATA2LSB, "x86_64-linux-gnu"},
	{"arm64", elf.EM_AARCH64, elf.ELFDATA2LSB, "aarch64-linux-gnu"},
	{"ppc64le", elf.EM_PPC64, elf.ELFDATA2LSB, "powerpc64le-linux-gnu"},
	{"s390x", elf.EM_S390, elf.ELFDATA2MSB, "s390x-linux-gnu"},
}

// libraryDirs are where a loader looks without a cache or a configuration, so
// a library works in an image at the path that it has on this machine.
func (p platform) libraryDirs() []string {
	return []string{"/lib/" + p.triplet, "/usr/lib/" + p.triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib"}
}

// linkage is what an ELF file needs in order to run.
type linkage struct {
	platform
	loader    string // empty for a static program
	libraries []string
}

func readLinkage(file string) (linkage, error) {
	info, err := os.Stat(file)
	if err != nil {
		return linkage{}, withoutPath(err)
	}
	if !info.Mode().IsRegular() {
		return linkage{}, errors.New("not a regular file")
	}
	r, err := os.Open(file)
	if err != nil {
		return linkage{}, withoutPath(err)
	}
	defer r.Close()
	f, err := elf.NewFile(r)
	if err != nil {
		return linkage{}, errors.New("not a Linux executable, or only part of one")
	}

	i := slices.IndexFunc(platforms, func(p platform) bool { return p.machine == f.Machine && p.order == f.Data })
	if i < 0 || f.Class != elf.ELFCLASS64 {
		return linkage{}, fmt.Errorf("built for %s (%s), which Kubernetes is not released for", f.Machine, f.Class)
	}
	l := linkage{platform: platforms[i]}
	for _, segment := range f.Progs {
		if segment.Type != elf.PT_INTERP {
			continue
		}
		loader, err := io.ReadAll(io.LimitReader(segment.Open(), 4096))
		if err != nil {
			return linkage{}, fmt.Errorf("read the name of its loader: %w", err)
		}
		l.loader = path.Clean("/" + strings.TrimRight(string(loader), "\x00"))
	}
	if l.libraries, err = f.ImportedLibraries(); err != nil {
		return linkage{}, fmt.Errorf("read its list of libraries: %w", err)
	}
	return l, nil
}

// runtimeFiles returns the loader and every library that a program loads,
// taken from the system whose files are under root.
func runtimeFiles(root string, program linkage) ([]File, error) {
	if program.loader == "" {
		return nil, nil
	}
	loader := File{Path: program.loader, Source: filepath.Join(root, program.loader)}
	if l, err := readLinkage(loader.Source); err != nil || l.platform != program.platform {
		return nil, fmt.Errorf("needs the loader %s for %s, which this machine lacks", program.loader, program.arch)
	}
	files := []File{loader}

	wanted := slices.Clone(program.libraries)
	if strings.HasPrefix(path.Base(program.loader), "ld-linux") {
		// A position-independent Go program names glibc's loader and no
		// library, but that loader and its libc are only supported as a pair.
		wanted = append(wanted, "libc.so.6")
	}
	seen := map[string]bool{path.Base(program.loader): true}
	var missing []string
	for ; len(wanted) > 0; wanted = wanted[1:] {
		name := wanted[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		file, needs, ok := findLibrary(root, name, program.platform)
		if !ok {
			missing = append(missing, name)
			continue
		}
		files = append(files, file)
		wanted = append(wanted, needs...)
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("needs %s for %s, which this machine lacks", strings.Join(missing, ", "), program.arch)
	}
	return files, nil
}

func findLibrary(root, name string, p platform) (file File, needs []string, ok bool) {
	for _, dir := range p.libraryDirs() {
		file = File{Path: path.Join(dir, name), Source: filepath.Join(root, dir, name)}
		if l, err := readLinkage(file.Source); err == nil && l.platform == p {
			return file, l.libraries, true
		}
	}
	return File{}, nil, false
}
