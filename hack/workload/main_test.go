package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServeAnswersWithTheHostNameAndStopsCleanly(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var log, body strings.Builder
	done := make(chan error)
	go func() { done <- serve(ctx, listener, &log) }()

	err = run(ctx, []string{"get", "http://" + listener.Addr().String() + "/hello"}, &body)
	if hostname, _ := os.Hostname(); err != nil || body.String() != hostname+"\n" {
		t.Errorf("get printed %q, %v; want %q", &body, err, hostname)
	}
	stop()
	if err := <-done; err != nil {
		t.Errorf("serve ended with %v", err)
	}
	if !strings.Contains(log.String(), "serving on") || !strings.Contains(log.String(), "GET /hello") {
		t.Errorf("the log lacks the start or the request:\n%s", &log)
	}
}

func TestCat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), []string{"cat", path}, &out); err != nil || out.String() != "content" {
		t.Errorf("cat printed %q, %v", &out, err)
	}
}

func TestFailuresAreErrors(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for want, args := range map[string][]string{
		"404 Not Found": {"get", server.URL},
		"no such file":  {"cat", filepath.Join(t.TempDir(), "absent")},
		"usage":         {"get"},
	} {
		if err := run(t.Context(), args, t.Output()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}
