package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	noticesName  = "THIRD-PARTY-NOTICES"
	noticesIntro = `Slipway's programs contain the Go modules below, under these licences and notices.
A text that several files share is given once, after their names.
The source of each module is available by: go mod download MODULE@VERSION
`
)

var (
	licenceFile = regexp.MustCompile(`(?i)^(\w+-)?((un)?licen[cs]e|copying)([._-].*)?$`)
	noticeFile  = regexp.MustCompile(`(?i)^(notice|patents|copyright)([._-].*)?$`)
	// codeFile has the endings of files that are only named like those, such as notice.go.
	codeFile = regexp.MustCompile(`\.(go|sh|py|json|ya?ml)$`)
)

// notices covers the program of one platform, and the agents that are packed with it.
func (r release) notices(system, arch string) (file, error) {
	packages, err := r.linked("slipway", system, arch)
	if err != nil {
		return file{}, err
	}
	for _, hosts := range architectures {
		for _, program := range hostPrograms {
			more, err := r.linked(program, "linux", hosts)
			if err != nil {
				return file{}, err
			}
			packages = append(packages, more...)
		}
	}
	sources, err := legalTexts(packages)
	if err != nil {
		return file{}, err
	}
	rule := strings.Repeat("=", 80)
	var sections []string
	for text, names := range sources {
		slices.Sort(names)
		sections = append(sections, fmt.Sprintf("\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(names, "\n"), text))
	}
	slices.Sort(sections)
	return file{noticesName, installedAs(noticesName), 0o644, []byte(noticesIntro + strings.Join(sections, ""))}, nil
}

// legalTexts returns each text with the files that have it. It fails if a module has no licence at its top.
func legalTexts(packages []linkedPackage) (map[string][]string, error) {
	sources, unlicensed := map[string][]string{}, map[string]bool{}
	for folder := range foldersAbove(packages) {
		module := os.DirFS(folder.root)
		entries, err := fs.ReadDir(module, folder.dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", folder.module, err)
		}
		licensed := false
		for _, entry := range entries {
			isLicence := licenceFile.MatchString(entry.Name())
			if entry.IsDir() || codeFile.MatchString(entry.Name()) || !isLicence && !noticeFile.MatchString(entry.Name()) {
				continue
			}
			name := path.Join(folder.dir, entry.Name())
			content, err := fs.ReadFile(module, name)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", folder.module, err)
			}
			if text := strings.Trim(string(content), "\r\n"); text != "" {
				sources[text], licensed = append(sources[text], folder.module+": "+name), licensed || isLicence
			}
		}
		if folder.dir == "." && !licensed {
			unlicensed[folder.module] = true
		}
	}
	if len(unlicensed) > 0 {
		return nil, fmt.Errorf("these are linked, and have no licence file: %s", strings.Join(slices.Sorted(maps.Keys(unlicensed)), ", "))
	}
	return sources, nil
}

// moduleFolder has dir as a path below root, with slashes.
type moduleFolder struct{ module, root, dir string }

// foldersAbove returns the packages' folders and those above them in their modules. Code that a
// module has copied from elsewhere has its own licence in one of them.
func foldersAbove(packages []linkedPackage) map[moduleFolder]bool {
	folders := map[moduleFolder]bool{}
	for _, p := range packages {
		below := path.Join(".", filepath.ToSlash(strings.TrimPrefix(p.dir, p.root)))
		for folder := (moduleFolder{p.module, p.root, below}); !folders[folder]; folder.dir = path.Dir(folder.dir) {
			folders[folder] = true
		}
	}
	return folders
}
