package command

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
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
