package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	// connectTimeout ends before TCP sends its first packet again, so a result tells of the moment at which the attempt began.
	connectTimeout = 900 * time.Millisecond
	knockInterval  = 10 * time.Millisecond
)

// connect opens a connection and resets it, so that it does not keep a port in TIME_WAIT.
func connect(ctx context.Context, address string, patience time.Duration) error {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close())
}

func openOrShut(ctx context.Context, address string) string {
	if connect(ctx, address, connectTimeout) != nil {
		return "shut"
	}
	return "open"
}

// dial tries the addresses at once, and prints the results on one line.
func dial(ctx context.Context, addresses []string, out io.Writer) {
	results := make([]string, len(addresses))
	var attempts sync.WaitGroup
	for i, address := range addresses {
		attempts.Go(func() { results[i] = openOrShut(ctx, address) })
	}
	attempts.Wait()
	fmt.Fprintln(out, strings.Join(results, " "))
}

// knock prints "open" or "shut" for each attempt, with the Unix milliseconds of its start. Attempts
// overlap, so that one which is dropped does not delay the next, but they are printed in order.
func knock(ctx context.Context, address string, out io.Writer) {
	pending := make(chan chan string, 2*connectTimeout/knockInterval)
	go func() {
		defer close(pending)
		tick := time.NewTicker(knockInterval)
		defer tick.Stop()
		for ; ctx.Err() == nil; <-tick.C {
			line := make(chan string, 1)
			pending <- line
			go func() {
				began := time.Now().UnixMilli()
				line <- fmt.Sprintln(openOrShut(context.WithoutCancel(ctx), address), began)
			}()
		}
	}()
	for line := range pending {
		fmt.Fprint(out, <-line)
	}
}
