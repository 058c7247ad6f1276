package main

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func prose(f file) string { return codeBlock.ReplaceAllString(string(f.content), "") }

// linkTargets has every file, folder and heading of a package, as a link would name it.
func linkTargets(files []file, place func(file) string) map[string]bool {
	targets := map[string]bool{}
	for _, f := range files {
		for name := place(f); name != "."; name = path.Dir(name) {
			targets[name] = true
		}
		for _, match := range heading.FindAllStringSubmatch(prose(f), -1) {
			anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			targets[place(f)+"#"+anchor] = true
		}
	}
	return targets
}

func TestTheManualsLinksWorkInEveryPackage(t *testing.T) {
	files, err := documents(os.DirFS("../.."))
	if err != nil {
		t.Fatal(err)
	}
	for kind, place := range map[string]func(file) string{
		"archive": func(f file) string { return f.packed },
		".deb":    func(f file) string { return f.installed },
	} {
		targets, checked := linkTargets(files, place), 0
		for _, f := range files {
			if path.Ext(f.packed) != ".md" {
				continue
			}
			for _, match := range link.FindAllStringSubmatch(prose(f), -1) {
				to := match[1]
				if strings.Contains(to, "://") {
					continue
				}
				if strings.HasPrefix(to, "#") {
					to = path.Base(f.packed) + to
				}
				if checked++; !targets[path.Join(path.Dir(place(f)), to)] {
					t.Errorf("%s links to %s, which the %s lacks", f.packed, match[1], kind)
				}
			}
		}
		if checked == 0 {
			t.Errorf("found no links to check in the %s", kind)
		}
	}
}
