package command

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Options are the flags that several commands share.
type Options struct {
	File   string
	output format
}

// AddFile gives a command --file.
func (o *Options) AddFile(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.File, "file", "f", "cluster.yaml", "the cluster file, or - for standard input")
}

// AddFiles gives a command a --file that may be repeated.
func AddFiles(cmd *cobra.Command, files *[]string, preset []string, usage string) {
	cmd.Flags().StringArrayVarP(files, "file", "f", preset, usage)
	// A shell's pattern gives -f only its first match.
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.Flags().Changed("file") {
			return fmt.Errorf("unexpected %q: give each cluster file a -f of its own", args[0])
		}
		return cobra.NoArgs(cmd, args)
	}
}

// DistinctFiles drops each path that repeats an earlier one.
func DistinctFiles(paths []string) []string {
	seen := map[string]bool{}
	return lists.Without(paths, func(path string) bool {
		if whole, err := filepath.Abs(path); err == nil && path != Stdin {
			path = whole
		}
		repeated := seen[path]
		seen[path] = true
		return repeated
	})
}

// AddOutput gives a command --output.
func (o *Options) AddOutput(cmd *cobra.Command) {
	o.output = formatText
	cmd.Flags().VarP(&o.output, "output", "o", "text or json")
	Offer(cmd, "output", string(formatText), string(formatJSON))
}

// AddFileAndOutput gives a command both, and returns it.
func (o *Options) AddFileAndOutput(cmd *cobra.Command) *cobra.Command {
	o.AddFile(cmd)
	o.AddOutput(cmd)
	return cmd
}

// Print prints a command's result: the object under --output json, and otherwise the text.
func (o *Options) Print(w io.Writer, object any, text string) error {
	if o.JSON() {
		return PrintJSON(w, object)
	}
	_, err := io.WriteString(w, text)
	return err
}

// JSON reports whether --output is json.
func (o *Options) JSON() bool { return o.output == formatJSON }

// Offer makes a shell complete a flag with the given values.
func Offer(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// AddChoices gives a command a flag that lists some of the known words. The command must have its RunE already,
// which then first refuses any other word.
func AddChoices(cmd *cobra.Command, chosen *[]string, flag, usage string, known ...string) {
	cmd.Flags().StringSliceVar(chosen, flag, nil, usage)
	Offer(cmd, flag, known...)
	work := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, word := range *chosen {
			if !slices.Contains(known, word) {
				return BadUsagef("--%s %s: use one of %v", flag, word, known)
			}
		}
		return work(cmd, args)
	}
}

// allowOneValue makes a flag refuse a second value, unless it is a list or a switch. pflag would keep only the last.
func allowOneValue(f *pflag.Flag) {
	_, isList := f.Value.(pflag.SliceValue)
	if isSwitch := f.NoOptDefVal != ""; !isList && !isSwitch {
		f.Value = &singleValue{Value: f.Value}
	}
}

type singleValue struct {
	pflag.Value
	given *string
}

func (v *singleValue) Set(text string) error {
	if v.given != nil && *v.given != text {
		return fmt.Errorf("it takes one value, and %q is given already", *v.given)
	}
	v.given = &text
	return v.Value.Set(text)
}

// format is the value of --output.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(s string) error {
	if format(s) != formatText && format(s) != formatJSON {
		return errors.New("use text or json")
	}
	*f = format(s)
	return nil
}

// Allowances is the value of --allow.
type Allowances []string

// Add gives a command --allow.
func (a *Allowances) Add(cmd *cobra.Command) {
	const usage = "accept what --yes does not cover: outage, downgrade, prune-data"
	AddChoices(cmd, (*[]string)(a), "allow", usage, "outage", "downgrade", "prune-data")
}

// Granted returns what the flag accepts.
func (a *Allowances) Granted() plan.Allow {
	return plan.Allow{
		Outage:    slices.Contains(*a, "outage"),
		Downgrade: slices.Contains(*a, "downgrade"),
		PruneData: slices.Contains(*a, "prune-data"),
	}
}
