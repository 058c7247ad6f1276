package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
)

// askingOnce returns a resolver that sends one query, so that no retry hides a lost one.
func askingOnce() *net.Resolver {
	asked := false
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if asked {
			return nil, errors.New("the first query failed")
		}
		asked = true
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}

// lookUp asks for the IPv4 address of each name.
func lookUp(ctx context.Context, names []string) error {
	for _, name := range names {
		if _, err := askingOnce().LookupIP(ctx, "ip4", name); err != nil {
			return err
		}
	}
	return nil
}

// printTexts prints the TXT records of each name.
func printTexts(ctx context.Context, names []string, out io.Writer) error {
	for _, name := range names {
		texts, err := askingOnce().LookupTXT(ctx, name)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, texts)
	}
	return nil
}
