package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"
)

const chunkSize = 128 << 10

// sinkAt runs a sink at each address until ctx ends.
func sinkAt(ctx context.Context, addresses []string) error {
	failed := make(chan error, len(addresses))
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		defer listener.Close()
		go func() { failed <- sink(listener) }()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// sink reads each connection to its end, and answers with the number of bytes.
func sink(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			if received, err := io.Copy(io.Discard, conn); err == nil {
				fmt.Fprintln(conn, received)
			}
		}()
	}
}

// load works on a sink until a moment, but at least once, and returns how much it has done.
type load func(ctx context.Context, address string, until time.Time) (float64, error)

// printRate prints how much a load does in a second.
func printRate(ctx context.Context, work load, address, duration string, out io.Writer) error {
	length, err := time.ParseDuration(duration)
	if err != nil {
		return err
	}
	began := time.Now()
	done, err := work(ctx, address, began.Add(length))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%.1f\n", done/time.Since(began).Seconds())
	return err
}

// stream sends on one connection, and returns the megabits that the sink has counted.
func stream(ctx context.Context, address string, until time.Time) (float64, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(until.Add(timeout)); err != nil {
		return 0, err
	}
	chunk := make([]byte, chunkSize)
	for first := true; first || time.Now().Before(until); first = false {
		if _, err := conn.Write(chunk); err != nil {
			return 0, err
		}
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return 0, err
	}
	var received float64
	if _, err := fmt.Fscanln(conn, &received); err != nil {
		return 0, fmt.Errorf("read the sink's count: %w", err)
	}
	return 8 * received / 1e6, nil
}

// reconnect makes one connection after another, and returns their number.
func reconnect(ctx context.Context, address string, until time.Time) (made float64, _ error) {
	for ; made == 0 || time.Now().Before(until); made++ {
		if err := connect(ctx, address, timeout); err != nil {
			return 0, err
		}
	}
	return made, nil
}
