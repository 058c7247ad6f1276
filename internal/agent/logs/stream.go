package logs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/output"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	// containerLinks has the kubelet's link to each container's log, wherever that is.
	containerLinks = "/var/log/containers"
	followInterval = 250 * time.Millisecond
)

// Stream emits each line of a unit's or a static pod's log. It reads only the disk, so it needs neither the API,
// the kubelet nor the runtime.
func Stream(ctx context.Context, req agentapi.LogRequest, emit func(line string)) (_ agentapi.LogResult, err error) {
	if req.Pod {
		err = streamContainerLog(ctx, containerLinks, req, emit)
	} else {
		err = streamJournal(ctx, req, emit)
	}
	if errors.Is(err, agentapi.ErrNoLog) {
		return agentapi.LogResult{Absent: true}, nil
	}
	return agentapi.LogResult{}, err
}

func streamJournal(ctx context.Context, req agentapi.LogRequest, emit func(string)) error {
	lines := "all"
	if req.Tail >= 0 {
		lines = strconv.Itoa(req.Tail)
	}
	cmd := exec.CommandContext(ctx, "journalctl", "--unit="+req.Name+".service", "--lines="+lines,
		"--output=short-iso", "--all", "--no-pager", "--quiet")
	if req.Follow {
		cmd.Args = append(cmd.Args, "--follow")
	}
	var stderr output.Head
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	empty := true
	for reader := bufio.NewReader(stdout); ; empty = false {
		line, err := reader.ReadString('\n')
		if err != nil {
			break
		}
		emit(strings.TrimSuffix(line, "\n"))
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("journalctl: %w: %s", err, strings.TrimSpace(stderr.String()))
	}
	if empty && req.Tail != 0 {
		return agentapi.ErrNoLog
	}
	return nil
}

// streamContainerLog follows a log through its rotations and its container's restarts.
func streamContainerLog(ctx context.Context, dir string, req agentapi.LogRequest, emit func(string)) error {
	log, err := openNewestLog(dir, req)
	if err != nil {
		return err
	}
	defer func() { _ = log.file.Close() }()
	if err := log.tail(req.Tail, emit); err != nil || !req.Follow {
		return err
	}
	tick := time.Tick(followInterval)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick:
		}
		// Look first, so that the old file is read to its very end.
		next, openErr := openNewestLog(dir, req)
		err := log.read(emit)
		if openErr == nil {
			if !os.SameFile(log.info, next.info) {
				log, next = next, log
			}
			_ = next.file.Close()
		} else if !errors.Is(openErr, agentapi.ErrNoLog) {
			return openErr
		}
		if err != nil {
			return err
		}
	}
}

// criLog is a file in the CRI's format, which may still grow.
type criLog struct {
	file   *os.File
	info   fs.FileInfo
	reader *bufio.Reader
	// record and line are the beginnings of those whose end has not been written.
	record, line string
}

func openNewestLog(dir string, req agentapi.LogRequest) (*criLog, error) {
	place := "_" + cmp.Or(req.Namespace, "kube-system") + "_" + cmp.Or(req.Container, req.Name)
	pattern := regexp.MustCompile(`^` + regexp.QuoteMeta(req.Name) + `-[^_]+` + regexp.QuoteMeta(place) + `-[0-9a-f]+\.log$`)
	links, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var newest fs.FileInfo
	for _, link := range links {
		if !pattern.MatchString(link.Name()) {
			continue
		}
		if info, err := link.Info(); err == nil && (newest == nil || info.ModTime().After(newest.ModTime())) {
			newest = info
		}
	}
	if newest == nil {
		return nil, agentapi.ErrNoLog
	}
	file, err := os.Open(filepath.Join(dir, newest.Name()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, agentapi.ErrNoLog
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &criLog{file: file, info: info, reader: bufio.NewReader(file)}, nil
}

// tail is like read, but emits only the last n lines, or all of them if n is negative.
func (l *criLog) tail(n int, emit func(string)) error {
	if n < 0 {
		return l.read(emit)
	}
	var last []string
	err := l.read(func(line string) {
		last = append(last, line)
		last = last[max(0, len(last)-n):]
	})
	for _, line := range last {
		emit(line)
	}
	return err
}

// read emits the whole lines that have been added since it was last called.
func (l *criLog) read(emit func(string)) error {
	for {
		more, err := l.reader.ReadString('\n')
		l.record += more
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text, partial, ok := criText(l.record)
		l.record, l.line = "", l.line+text
		if ok && !partial {
			emit(l.line)
			l.line = ""
		}
	}
}
