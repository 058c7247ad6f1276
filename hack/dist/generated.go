package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/slipway-k8s/slipway/internal/cli"
)

func completions() ([]file, error) {
	root := cli.Commands()
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	return []file{
		{"completions/slipway.bash", "usr/share/bash-completion/completions/slipway", 0o644, bash.Bytes()},
		{"completions/_slipway", "usr/share/zsh/vendor-completions/_slipway", 0o644, zsh.Bytes()},
		{"completions/slipway.fish", "usr/share/fish/vendor_completions.d/slipway.fish", 0o644, fish.Bytes()},
	}, err
}

// manPages has one for each command.
func (r release) manPages() ([]file, error) {
	var pages []file
	for queue := []*cobra.Command{cli.Commands()}; len(queue) > 0; queue = queue[1:] {
		cmd := queue[0]
		if !cmd.IsAvailableCommand() {
			continue
		}
		queue, cmd.DisableAutoGenTag = append(queue, cmd.Commands()...), true
		var page bytes.Buffer
		compressed := gzip.NewWriter(&page)
		header := doc.GenManHeader{Section: "1", Date: &r.time, Source: "Slipway " + r.version, Manual: "Slipway"}
		if err := errors.Join(doc.GenMan(cmd, &header, compressed), compressed.Close()); err != nil {
			return nil, err
		}
		name := "man/man1/" + strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1.gz"
		pages = append(pages, file{name, "usr/share/" + name, 0o644, page.Bytes()})
	}
	return pages, nil
}
