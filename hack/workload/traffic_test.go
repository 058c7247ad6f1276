package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
)

func startSink(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() { _ = sink(listener) }() // it ends when the listener is closed
	return listener
}

func TestRatesNeedASink(t *testing.T) {
	for _, mode := range []string{"stream", "reconnect"} {
		listener := startSink(t)
		args := []string{mode, listener.Addr().String(), "50ms"}
		var out strings.Builder
		err := run(t.Context(), args, &out)
		if rate, _ := strconv.ParseFloat(strings.TrimSpace(out.String()), 64); err != nil || rate <= 0 {
			t.Errorf("%s printed %q, %v", mode, &out, err)
		}
		listener.Close()
		if err := run(t.Context(), args, io.Discard); err == nil {
			t.Errorf("%s has a rate without a sink", mode)
		}
	}
}

func TestDialAnswersInOrder(t *testing.T) {
	open, shut := startSink(t), startSink(t)
	shut.Close()
	var out strings.Builder
	err := run(t.Context(), []string{"dial", shut.Addr().String(), open.Addr().String()}, &out)
	if err != nil || out.String() != "shut open\n" {
		t.Errorf("dial printed %q, %v", &out, err)
	}
}

func TestKnockSeesAPortShut(t *testing.T) {
	listener := startSink(t)
	ctx, stop := context.WithTimeout(t.Context(), timeout)
	defer stop()
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, []string{"knock", listener.Addr().String()}, out)) }()
	seen := map[string]bool{}
	for lines := bufio.NewScanner(printed); lines.Scan(); listener.Close() {
		result, _, _ := strings.Cut(lines.Text(), " ")
		if seen[result] = true; result == "shut" {
			stop()
		}
	}
	if !seen["open"] || !seen["shut"] {
		t.Errorf("knock printed only %v", seen)
	}
}
