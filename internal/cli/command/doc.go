// Package command is what all of Slipway's commands share: running a command line, the common flags, loading
// the cluster file, questions on the terminal, output with secrets masked, and exit codes. It has no command itself.
package command
