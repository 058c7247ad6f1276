package logs

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// logFolder stands for the kubelet's links and the runtime's files.
type logFolder struct {
	*testing.T
	links, files string
}

func newLogFolder(t *testing.T) logFolder { return logFolder{t, t.TempDir(), t.TempDir()} }

func (f logFolder) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// start links the log of a container that started at the given second.
func (f logFolder) start(link, file string, second int64) {
	link = filepath.Join(f.links, link)
	f.check(os.Symlink(filepath.Join(f.files, file), link))
	at := unix.NsecToTimeval(second * int64(time.Second))
	f.check(unix.Lutimes(link, []unix.Timeval{at, at}))
}

func (f logFolder) write(file, text string) {
	log, err := os.OpenFile(filepath.Join(f.files, file), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	f.check(err)
	_, err = log.WriteString(text)
	f.check(errors.Join(err, log.Close()))
}

func TestTheNewestContainersLog(t *testing.T) {
	f := newLogFolder(t)
	f.start("etcd-cp1_kube-system_etcd-ff.log", "old", 1)
	f.start("etcd-cp1_kube-system_etcd-0a.log", "new", 2)
	f.start("etcd-backup-cp1_kube-system_etcd-backup-0b.log", "old", 3)
	f.start("etcd-0_default_etcd-0c.log", "old", 4)
	f.write("old", "T stdout F another's\n")
	f.write("new", "T stdout F  one\nT stderr P t\nT stderr F wo\nT stdout F \nT stdout F unfini")
	for tail, want := range map[int][]string{-1: {" one", "two", ""}, 9: {" one", "two", ""}, 2: {"two", ""}, 0: nil} {
		var got []string
		f.check(streamContainerLog(t.Context(), f.links, agentapi.LogRequest{Name: "etcd", Tail: tail}, func(line string) { got = append(got, line) }))
		if !slices.Equal(got, want) {
			t.Errorf("the last %d lines are %q", tail, got)
		}
	}
	if err := streamContainerLog(t.Context(), f.links, agentapi.LogRequest{Name: "coredns"}, nil); !errors.Is(err, agentapi.ErrNoLog) {
		t.Errorf("for a container that never ran: %v", err)
	}
}

func TestFollowingOutlastsRotationAndRestart(t *testing.T) {
	f := newLogFolder(t)
	f.start("etcd-cp1_kube-system_etcd-01.log", "0.log", 1)
	f.write("0.log", "T stdout F first\nT stdout F be")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var got []string
	err := streamContainerLog(ctx, f.links, agentapi.LogRequest{Name: "etcd", Tail: 1, Follow: true}, func(line string) {
		switch got = append(got, line); line {
		case "first":
			f.write("0.log", "fore\n")
			f.check(os.Rename(filepath.Join(f.files, "0.log"), filepath.Join(f.files, "rotated")))
			f.write("0.log", "T stdout F rotated\n")
		case "rotated":
			f.write("1.log", "T stdout F restarted\n")
			f.start("etcd-cp1_kube-system_etcd-02.log", "1.log", 2)
		case "restarted":
			stop()
		}
	})
	if !errors.Is(err, context.Canceled) || !slices.Equal(got, []string{"first", "before", "rotated", "restarted"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

// FuzzContainerLog wants the same lines whether a log is read whole, or while it grows.
func FuzzContainerLog(f *testing.F) {
	f.Add("2026-01-01T00:00:00Z stdout P a b\n2026-01-01T0", "0:00:01Z stdout F c\ntorn\n")
	f.Fuzz(func(t *testing.T, early, late string) {
		read := func(parts ...string) (text string) {
			var log criLog
			for _, part := range parts {
				log.reader = bufio.NewReader(strings.NewReader(part))
				if err := log.read(func(line string) { text += line + "\n" }); err != nil {
					t.Fatal(err)
				}
			}
			return text
		}
		if growing, whole := read(early, late), read(early+late); growing != whole {
			t.Errorf("got %q, want %q", growing, whole)
		}
		if shown := Excerpt(strings.Split(early+late, "\n")); len(shown) > shownLines+2 {
			t.Errorf("an excerpt has %d lines", len(shown))
		}
	})
}
