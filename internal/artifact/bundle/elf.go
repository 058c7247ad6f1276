package bundle

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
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
		switch segment.Type {
		case elf.PT_INTERP:
			l.loader, err = readString(segment, 0)
			l.loader = path.Clean("/" + l.loader)
		case elf.PT_DYNAMIC:
			l.libraries, err = neededLibraries(f, segment)
		}
		if err != nil {
			return linkage{}, fmt.Errorf("its %s segment is damaged: %w", segment.Type, err)
		}
	}
	return l, nil
}

// neededLibraries reads segments, as the loader does. ImportedLibraries of
// debug/elf reads sections, which patchelf leaves inconsistent in conda-forge's
// Kubernetes binaries.
func neededLibraries(f *elf.File, dynamic *elf.Prog) ([]string, error) {
	var table uint64
	var offsets []uint64
	for r := dynamic.Open(); ; {
		var d elf.Dyn64
		if err := binary.Read(r, f.ByteOrder, &d); err != nil {
			return nil, err
		}
		switch elf.DynTag(d.Tag) {
		case elf.DT_STRTAB:
			table = d.Val
		case elf.DT_NEEDED:
			offsets = append(offsets, d.Val)
		case elf.DT_NULL:
			return stringsAt(f, table, offsets)
		}
	}
}

// stringsAt reads from the string table that is loaded at an address.
func stringsAt(f *elf.File, table uint64, offsets []uint64) ([]string, error) {
	i := slices.IndexFunc(f.Progs, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && p.Vaddr <= table && table-p.Vaddr < p.Filesz
	})
	var names []string
	for _, offset := range offsets {
		if i < 0 {
			return nil, errors.New("it has no string table")
		}
		name, err := readString(f.Progs[i], int64(table-f.Progs[i].Vaddr+offset))
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func readString(r io.ReaderAt, offset int64) (string, error) {
	const maxPath = 4096
	s, err := bufio.NewReader(io.NewSectionReader(r, offset, maxPath)).ReadString(0)
	return strings.TrimSuffix(s, "\x00"), err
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
