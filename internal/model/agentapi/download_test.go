package agentapi

import (
	"bytes"
	"context"
	"io"
	"testing"
)

func TestDownload(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789"), 1<<20)
	r := connect(t, func(_ context.Context, text string, call *Call) (string, error) {
		call.Attach(io.NopCloser(bytes.NewReader(content)))
		return text, nil
	})
	result, body, err := read.Download(t.Context(), r.client, "result", Extras{})
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	if got := must(io.ReadAll(body)); result != "result" || !bytes.Equal(got, content) {
		t.Errorf("got %q and %d bytes, want %d", result, len(got), len(content))
	}
}

func TestAnAbandonedDownloadEndsOnBothSides(t *testing.T) {
	source, feed := io.Pipe()
	r := connect(t, func(_ context.Context, text string, call *Call) (string, error) {
		call.Attach(source)
		return text, nil
	})
	ctx, cancel := context.WithCancel(t.Context())
	_, body, err := read.Download(ctx, r.client, "", Extras{})
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	if n, err := body.Read(make([]byte, 1)); err == nil {
		t.Errorf("read %d bytes that were never sent", n)
	}
	for err == nil { // until the agent has closed what it attached
		_, err = feed.Write(make([]byte, 1<<20))
	}
}
