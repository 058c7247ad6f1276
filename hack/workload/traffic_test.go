package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/fakes/porttest"
)

func startSink(t *testing.T) net.Listener {
	listener := porttest.Listen(t)
	go func() { _ = sink(listener) }() // it ends when the listener is closed
	return listener
}

func TestRatesNeedASink(t *testing.T) {
	// A nanosecond is what a starved program has left of its time.
	for _, c := range []struct{ mode, duration string }{{"stream", "50ms"}, {"stream", "1ns"}, {"reconnect", "50ms"}, {"reconnect", "1ns"}} {
		listener := startSink(t)
		args := []string{c.mode, listener.Addr().String(), c.duration}
		var out strings.Builder
		err := run(t.Context(), args, &out)
		if rate, _ := strconv.ParseFloat(strings.TrimSpace(out.String()), 64); err != nil || rate <= 0 {
			t.Errorf("%s printed %q, %v", c, &out, err)
		}
		listener.Close()
		if err := run(t.Context(), args, io.Discard); err == nil {
			t.Errorf("%s has a rate without a sink", c)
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
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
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
