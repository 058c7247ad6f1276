package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

const (
	// linePatience is how long after the latest answer the table waits for more, so that its lines are usually in order.
	linePatience = time.Second
	// closePatience is how long the checks get to end. Nothing stops a kubeconfig's plugin, or a read of standard input.
	closePatience = time.Second
)

// statusLine is the latest that is known of one cluster among several.
type statusLine struct {
	ui.ClusterLine
	answered bool
	// failure says why it could not be checked.
	failure error
}

// statusLines has a line for each cluster, which that cluster's own goroutine fills in.
type statusLines struct {
	mu    sync.Mutex
	lines []statusLine
	// news has a value after an answer, until someone takes it.
	news chan struct{}
}

func (s *statusLines) snapshot() []statusLine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lines)
}

func (s *statusLines) set(i int, line statusLine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lines[i] = line; line.answered && len(s.news) == 0 {
		s.news <- struct{}{}
	}
}

// await returns the lines when all have answered, when ctx ends, or when an answer has had no other after it for a while.
func (s *statusLines) await(ctx context.Context) []statusLine {
	var lull <-chan time.Time
	for !allAnswered(s.snapshot()) {
		select {
		case <-s.news:
			lull = time.After(linePatience)
		case <-lull:
			return s.snapshot()
		case <-ctx.Done():
			return s.snapshot()
		}
	}
	return s.snapshot()
}

func allAnswered(lines []statusLine) bool {
	return lists.All(lines, func(l statusLine) bool { return l.answered })
}

func shownLines(lines []statusLine) []ui.ClusterLine {
	return lists.Map(lines, func(l statusLine) ui.ClusterLine { return l.ClusterLine })
}

func (l statusLine) failed(ctx context.Context, err error) statusLine {
	note := plan.Note{Code: plan.CodeFailed, Message: command.SecretsOf(ctx).Text(err.Error())}
	if command.ExitCode(err) == command.ExitUsage {
		note.Code = plan.CodeInvalidInput
	}
	l.Summary = status.Summary{Name: l.Name, Health: status.Unknown, Findings: []plan.Note{note}}
	l.answered, l.failure = true, err
	return l
}

// showLines checks all clusters at once. stop ends the command's context.
func (o *statusOptions) showLines(cmd *cobra.Command, sources []statusSource, stop func()) error {
	all := &statusLines{news: make(chan struct{}, 1), lines: lists.Map(sources, func(source statusSource) statusLine {
		name := command.FileName(source.path)
		summary := status.Summary{Name: cmp.Or(source.context, name), Health: status.Unknown, Findings: []plan.Note{}}
		return statusLine{ClusterLine: ui.ClusterLine{Source: name, Context: source.context, Summary: summary}}
	})}
	var checks sync.WaitGroup
	for i, line := range all.snapshot() {
		checks.Go(func() { o.check(cmd, sources[i], line, func(line statusLine) { all.set(i, line) }) })
	}
	ended := make(chan struct{})
	go func() { checks.Wait(); close(ended) }()
	defer func() {
		stop()
		select {
		case <-ended:
		case <-time.After(closePatience):
		}
	}()
	if !o.watch {
		return o.printLines(cmd, all)
	}
	all.await(cmd.Context())
	return o.follow(cmd, func() (any, string, error) {
		lines := all.snapshot()
		return command.List("clusters", shownLines(lines)), ui.Clusters(shownLines(lines)), noUsableSource(lines)
	})
}

// check reports one cluster's line: once, or with --watch until the command ends.
func (o *statusOptions) check(cmd *cobra.Command, source statusSource, line statusLine, report func(statusLine)) {
	ctx := cmd.Context()
	tick := time.Tick(o.interval)
	goesOn := func() bool {
		if !o.watch {
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-tick:
			return true
		}
	}
	reader, err := o.open(cmd, source)
	for ; err != nil; reader, err = o.open(cmd, source) {
		// Standard input can be read only once.
		if report(line.failed(ctx, err)); source.path == command.Stdin || !goesOn() {
			return
		}
	}
	defer reader.close()
	line.Name = reader.name()
	report(line)
	for {
		if seen, err := reader.read(ctx); err != nil {
			line = line.failed(ctx, err)
		} else {
			reader.addBackups(ctx, &seen.summary)
			line.Summary, line.answered, line.failure = seen.summary, true, nil
		}
		if report(line); !goesOn() {
			return
		}
	}
}

// printLines prints the table without waiting for slow clusters, whose lines follow. JSON has to wait for them.
func (o *statusOptions) printLines(cmd *cobra.Command, all *statusLines) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	lines := all.await(ctx)
	table := ui.NewClusterTable(shownLines(lines))
	text, printed := table.Head(), make([]bool, len(lines))
	for ; cmd.Context().Err() == nil; lines = all.await(ctx) {
		for i := range lines {
			if !lines[i].answered && ctx.Err() != nil {
				lines[i] = lines[i].failed(ctx, fmt.Errorf("the check did not end within %s", o.timeout))
			}
			if lines[i].answered && !printed[i] {
				text, printed[i] = text+table.Line(lines[i].ClusterLine), true
			}
		}
		if allAnswered(lines) {
			shown := shownLines(lines)
			return cmp.Or(o.Print(out, command.List("clusters", shown), text+ui.ClusterProblems(shown)), verdictOf(lines))
		}
		if !o.JSON() {
			if _, err := io.WriteString(out, text); err != nil {
				return err
			}
		}
		text = ""
	}
	return context.Cause(cmd.Context())
}

// verdictOf gives the exit code. A cluster that could not be checked outweighs one that needs attention.
func verdictOf(lines []statusLine) error {
	failed := lists.Filter(lines, func(l statusLine) bool { return l.failure != nil })
	switch err := noUsableSource(lines); {
	case err != nil:
		return command.Shown(err)
	case len(failed) > 0:
		return errors.New("could not check " + strings.Join(lists.Map(failed, func(l statusLine) string { return l.Name }), ", "))
	case slices.ContainsFunc(lines, func(l statusLine) bool { return len(l.Findings) > 0 }):
		return command.ExitStatus(command.ExitAttention)
	}
	return nil
}

// noUsableSource returns the errors of usage if every cluster has one, so that none was contacted.
func noUsableSource(lines []statusLine) error {
	if !lists.All(lines, func(l statusLine) bool { return command.ExitCode(l.failure) == command.ExitUsage }) {
		return nil
	}
	return errors.Join(lists.Map(lines, func(l statusLine) error { return l.failure })...)
}
