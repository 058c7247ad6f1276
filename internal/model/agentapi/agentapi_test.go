package agentapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
)

var (
	read  = Method[string, string]{Name: "read"}
	write = Method[string, string]{Name: "write", Writes: true}
)

type rig struct {
	client *Client
	locked atomic.Bool
	// cable is the agent's end of the connection.
	cable  net.Conn
	served chan struct{}
}

// connect serves both methods with fn.
func connect(t *testing.T, fn func(context.Context, string, *Call) (string, error)) *rig {
	t.Helper()
	near, far := net.Pipe()
	r := &rig{client: must(NewClient(near)), cable: far, served: make(chan struct{})}
	server := NewServer(r.locked.Load)
	read.HandleCall(server, fn)
	write.HandleCall(server, fn)
	go func() {
		defer close(r.served)
		_ = server.Serve(context.Background(), far) // a cut connection is an error to it
	}()
	t.Cleanup(func() {
		r.client.Close()
		<-r.served
	})
	return r
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func echo(_ context.Context, text string, _ *Call) (string, error) { return text, nil }

// wantAnswer wants an error that does not blame the connection.
func wantAnswer(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || errors.Is(err, ErrConnectionLost) {
		t.Errorf("got %v, want an answer with %q", err, text)
	}
}

func TestCallsRunAtOnce(t *testing.T) {
	const calls = 20
	var arrived, done sync.WaitGroup
	arrived.Add(calls)
	r := connect(t, func(_ context.Context, text string, _ *Call) (string, error) {
		arrived.Done()
		arrived.Wait()
		return text, nil
	})
	for i := range calls {
		done.Go(func() {
			if got, err := read.Call(t.Context(), r.client, fmt.Sprint(i)); got != fmt.Sprint(i) || err != nil {
				t.Errorf("call %d got %q, %v", i, got, err)
			}
		})
	}
	done.Wait()
}

func TestBodyAndProgress(t *testing.T) {
	body := bytes.Repeat([]byte("0123456789"), 500_000)
	r := connect(t, func(_ context.Context, _ string, call *Call) (string, error) {
		call.Progress("reading")
		got, err := io.ReadAll(call.Body)
		call.Progress("read")
		return fmt.Sprint(bytes.Equal(got, body)), err
	})
	var progress []string
	got, err := read.CallWith(t.Context(), r.client, "", Extras{
		Body: bytes.NewReader(body), BodySize: int64(len(body)), Progress: func(text string) { progress = append(progress, text) },
	})
	if got != "true" || err != nil || !slices.Equal(progress, []string{"reading", "read"}) {
		t.Errorf("body arrived: %s, %v, progress %q", got, err, progress)
	}
}

func TestAMilestoneIsNoProgressText(t *testing.T) {
	r := connect(t, func(_ context.Context, _ string, call *Call) (string, error) {
		call.Progress("stopping")
		call.Milestone()
		call.Progress("starting")
		return "", nil
	})
	var heard []string
	extras := Extras{Progress: func(text string) { heard = append(heard, text) }}
	for _, want := range [][]string{{"stopping", "starting"}, {"stopping", "(milestone)", "starting"}} {
		if _, err := read.CallWith(t.Context(), r.client, "", extras); err != nil || !slices.Equal(heard, want) {
			t.Errorf("heard %q, want %q: %v", heard, want, err)
		}
		heard, extras.Milestone = nil, func() { heard = append(heard, "(milestone)") }
	}
}

func TestAnEarlyFailureEndsAnUpload(t *testing.T) {
	r := connect(t, func(context.Context, string, *Call) (string, error) { return "", errors.New("disk full") })
	const size = 16 << 20
	for range 3 {
		_, err := read.CallWith(t.Context(), r.client, "", Extras{Body: bytes.NewReader(make([]byte, size)), BodySize: size})
		wantAnswer(t, err, "disk full")
	}
}

func TestABodyThatCannotBeReadFailsTheCall(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	r := connect(t, func(context.Context, string, *Call) (string, error) {
		<-release
		return "", nil
	})
	for want, body := range map[string]io.Reader{"upload: unexpected EOF": strings.NewReader("short"), "upload: bad sector": iotest.ErrReader(errors.New("bad sector"))} {
		_, err := read.CallWith(t.Context(), r.client, "", Extras{Body: body, BodySize: 100})
		wantAnswer(t, err, want)
	}
}

func TestCancellingACallReachesItsHandler(t *testing.T) {
	ended := make(chan struct{})
	r := connect(t, func(ctx context.Context, text string, call *Call) (string, error) {
		if text == "wait" {
			call.Progress("waiting")
			<-ctx.Done()
			close(ended)
		}
		return text, nil
	})
	ctx, cancel := context.WithCancelCause(t.Context())
	_, err := read.CallWith(ctx, r.client, "wait", Extras{Progress: func(string) { cancel(errors.New("interrupted")) }})
	wantAnswer(t, err, "interrupted")
	<-ended
	if got := must(read.Call(t.Context(), r.client, "next")); got != "next" {
		t.Errorf("the next call got %q", got)
	}
}

func TestWritesNeedTheLock(t *testing.T) {
	var ran atomic.Int32
	r := connect(t, func(context.Context, string, *Call) (string, error) { return fmt.Sprint(ran.Add(1)), nil })
	_, err := write.Call(t.Context(), r.client, "")
	wantAnswer(t, err, "write needs the host's lock")
	r.locked.Store(true)
	if got := must(write.Call(t.Context(), r.client, "")); got != "1" {
		t.Errorf("the handler ran %s times, want once", got)
	}
}

func TestAnotherReleaseIsNamed(t *testing.T) {
	r := connect(t, echo)
	_, err := converse(stream{must(r.client.session.OpenStream())}, request{Version: Version + 1, Method: read.Name}, Extras{})
	wantAnswer(t, err, "install both from one release")
	_, err = Method[None, None]{Name: "new"}.Call(t.Context(), r.client, None{})
	wantAnswer(t, err, `has no method "new"`)
	_, err = Method[int, string]{Name: read.Name}.Call(t.Context(), r.client, 1)
	wantAnswer(t, err, "bad request for read")
}

func TestAnOversizedFrameIsRefused(t *testing.T) {
	wantAnswer(t, readFrame(bytes.NewReader(binary.BigEndian.AppendUint32(nil, maxFrame+1)), new(request)), "over the limit")
	var sent bytes.Buffer
	if wantAnswer(t, writeFrame(&sent, strings.Repeat("x", maxFrame)), "over the limit"); sent.Len() > 0 {
		t.Errorf("%d bytes of it were sent", sent.Len())
	}
}

func TestALostConnectionEndsCallsBeforeTheAgent(t *testing.T) {
	finish := make(chan struct{})
	r := connect(t, func(ctx context.Context, _ string, call *Call) (string, error) {
		call.Progress("writing")
		<-ctx.Done()
		<-finish
		return "", nil
	})
	for range 2 {
		if _, err := read.CallWith(t.Context(), r.client, "", Extras{Progress: func(string) { r.cable.Close() }}); !errors.Is(err, ErrConnectionLost) {
			t.Errorf("got %v, want a lost connection", err)
		}
	}
	select {
	case <-r.served:
		t.Error("the helper ended, and so gave up its lock, during a call")
	default:
	}
	close(finish)
}

func TestDial(t *testing.T) {
	r, listener := connect(t, echo), must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near := must(r.client.DialContext(t.Context(), "tcp", listener.Addr().String()))
	defer near.Close()
	far := must(listener.Accept())
	must(io.WriteString(near, "ping"))
	must(io.CopyN(far, far, 4))
	far.Close()
	if got, err := io.ReadAll(near); string(got) != "ping" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := r.client.DialContext(t.Context(), "tcp", "127.0.0.1")
	wantAnswer(t, err, "missing port")
}
