//go:build !linux

package lab

import (
	"context"
	"errors"
	"io"
	"runtime"
)

var errNotLinux = errors.New("the lab needs Linux, and this machine runs " + runtime.GOOS)

// Prepare needs Linux.
func Prepare(context.Context, io.Writer, ...string) (string, error) { return "", errNotLinux }

// Up needs Linux.
func Up(context.Context, Options) (*Lab, error) { return nil, errNotLinux }

// Down needs Linux.
func Down(context.Context, string) error { return errNotLinux }

// Supervise needs Linux.
func Supervise(context.Context, string, io.Writer) error { return errNotLinux }

// Exec needs Linux.
func (*Lab) Exec(context.Context, string, []string, io.Reader, io.Writer, io.Writer) (int, error) {
	return 0, errNotLinux
}
