package cli

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-k8s/slipway/internal/golden"
)

func TestCommandReferenceIsCurrent(t *testing.T) {
	var index, sections strings.Builder
	var describe func(*cobra.Command)
	describe = func(cmd *cobra.Command) {
		if !cmd.IsAvailableCommand() {
			return
		}
		if cmd.Short == "" {
			t.Errorf("%s has no description", cmd.CommandPath())
		}
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"), tableCell(cmd.Short))
		sections.WriteString(commandSection(cmd))
		for _, sub := range cmd.Commands() {
			describe(sub)
		}
	}
	describe(Commands())
	golden.Check(t, "../../docs/reference/commands.md", "# Command reference\n\n"+
		"Generated from the commands by `make generate`. [Commands](../commands.md) has exit codes, JSON output and environment variables.\n\n"+
		"| Command | Does |\n|---|---|\n"+index.String()+sections.String())
}

var tableCell = strings.NewReplacer("|", `\|`, "<", `\<`, "\n", " ").Replace

func commandSection(cmd *cobra.Command) string {
	usage := cmd.UseLine()
	if !cmd.Runnable() {
		usage = cmd.CommandPath() + " COMMAND"
	}
	// The text is laid out for a terminal.
	text := fmt.Sprintf("\n## %s\n\n```text\n%s\n\n%s\n```\n", cmd.CommandPath(), usage, strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)+"\n\n"+cmd.Example))
	var rows string
	row := func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, meaning := pflag.UnquoteUsage(flag)
		name, preset := "`"+strings.TrimSpace("--"+flag.Name+" "+strings.ToUpper(value))+"`", "`"+flag.DefValue+"`"
		if flag.Shorthand != "" {
			name = "`-" + flag.Shorthand + "`, " + name
		}
		switch flag.DefValue {
		case "", "false", "0", "0s", "[]":
			preset = ""
		}
		rows += fmt.Sprintf("| %s | %s | %s |\n", tableCell(name), preset, tableCell(meaning))
	}
	cmd.LocalFlags().VisitAll(row)
	cmd.InheritedFlags().VisitAll(row)
	if rows != "" {
		text += "\n| Flag | Default | Meaning |\n|---|---|---|\n" + rows
	}
	return text
}
