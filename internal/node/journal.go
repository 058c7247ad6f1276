//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// swapJournal holds both sides of a swap whole. Whenever the swap is cut short,
// either side can be put in place from it alone.
type swapJournal struct {
	Old     side          `json:"old"`
	New     side          `json:"new"`
	Clear   []string      `json:"clear,omitempty"`
	Revert  bool          `json:"revert"`
	Timeout time.Duration `json:"timeout"`
	// Paths, unless nil, is what the new side must still reach.
	Paths *pathBaseline `json:"paths,omitempty"`
	// Failure is set once the new side has been given up.
	Failure string `json:"failure,omitempty"`
}

type side struct {
	Targets []wire.SwapTarget `json:"targets"`
	Files   []sideFile        `json:"files"`
	// Unanswered are the processes whose request for new certificates this side does not meet.
	Unanswered []string `json:"unanswered,omitempty"`
}

// sideFile is a path as one side has it. File is nil where there is nothing, and
// Entry where the ledger does not know it.
type sideFile struct {
	Path  string     `json:"path"`
	File  *wire.File `json:"file,omitempty"`
	Entry *entry     `json:"entry,omitempty"`
}

// swapping names the processes of an unfinished swap.
func (d *disk) swapping() ([]string, error) {
	j, err := readIntact[swapJournal](d.records, swapRecord)
	if j == nil {
		return nil, err
	}
	var names []string
	for _, target := range j.New.Targets {
		names = append(names, target.Runner.Name)
	}
	return names, nil
}

// beginSwap writes the journal. Nothing that runs is touched yet.
func (r *restarter) beginSwap(ctx context.Context, req wire.SwapRequest) error {
	if unfinished, err := r.store.swapping(); err != nil || unfinished != nil {
		return errors.Join(err, errors.New("another swap has not finished on this host"))
	}
	files, err := r.keys.withKeys(req.Certificates)
	if err != nil {
		return err
	}
	if err := r.store.install(req.Files.Dirs, req.Files.Labels, nil); err != nil {
		return err
	}
	j := swapJournal{New: side{Targets: req.Targets}, Clear: req.Clear, Revert: req.Revert, Timeout: req.Timeout}
	if j.Paths, err = takeBaseline(ctx, req.Paths); err != nil {
		return err
	}
	for i, target := range req.Targets {
		old, err := r.store.declared(target.Runner.Name)
		if err != nil {
			return err
		}
		if old.Request.Open && old.Request.Reissue {
			j.Old.Unanswered = append(j.Old.Unanswered, old.Name)
		}
		if target.AsIs {
			j.New.Targets[i].Runner = old.Runner
		}
		if len(target.Stays) > 0 {
			j.Old.Targets = append(j.Old.Targets, target)
			continue
		}
		running := r.processes.find(ctx, old.Runner, r.processes.podsFor(ctx, old.Runner))
		j.Old.Targets = append(j.Old.Targets, wire.SwapTarget{Runner: old.Runner, Goal: state.Goal{Fingerprint: running.Fingerprint}})
	}
	return r.store.writeJournal(&j, append(files, plainFiles(req.Files.Files)...))
}

// writeJournal adds both sides of the files to a journal, and stores it in place of the last result.
func (d *disk) writeJournal(j *swapJournal, files []tracked) error {
	return d.update(func(l *ledger) error {
		return j.addFiles(d, l, files)
	}, func() error {
		return errors.Join(d.removeRecord(swapResultRecord), writeRecord(d.records, swapRecord, j))
	})
}

// addFiles gives the journal both sides of each file, and of the manifest of each
// pod that restarts unchanged. Hand edits are saved now, before any is removed.
func (j *swapJournal) addFiles(d *disk, l *ledger, files []tracked) error {
	snapshot := func(path string) (sideFile, error) {
		f, err := load(path)
		old := sideFile{Path: path, File: f}
		if e, known := l.Entries[path]; known {
			old.Entry = &e
		}
		return old, err
	}
	next := &ledger{Entries: maps.Clone(l.Entries)}
	for _, f := range files {
		old, err := snapshot(f.Path)
		if err != nil {
			return err
		}
		l.announceParents(f.Path)
		if err := d.announceFile(next, f); err != nil {
			return err
		}
		replacement := sideFile{f.Path, &f.File, new(next.Entries[f.Path])}
		if slices.ContainsFunc(j.New.Targets, func(t wire.SwapTarget) bool { return slices.Contains(t.Stays, f.Path) }) {
			old = replacement
		}
		j.Old.Files, j.New.Files = append(j.Old.Files, old), append(j.New.Files, replacement)
	}
	for _, target := range j.New.Targets {
		path := d.manifest(target.Runner.Name)
		if !target.Runner.Pod || slices.ContainsFunc(j.New.Files, func(f sideFile) bool { return f.Path == path }) {
			continue
		}
		same, err := snapshot(path)
		if err == nil && same.File == nil {
			err = fmt.Errorf("%s has disappeared", path)
		}
		if err != nil {
			return err
		}
		j.Old.Files, j.New.Files = append(j.Old.Files, same), append(j.New.Files, same)
	}
	return nil
}

// putSide makes the files and the ledger those of one side. Manifests come last,
// since the kubelet acts on them at once.
func (d *disk) putSide(s side, stale []string) error {
	return d.update(func(l *ledger) error {
		for _, f := range s.Files {
			if delete(l.Entries, f.Path); f.Entry != nil {
				l.Entries[f.Path] = *f.Entry
			}
		}
		for _, target := range s.Targets {
			l.started(target.Runner, "")
		}
		for _, name := range s.Unanswered {
			p := l.Processes[name]
			p.Request.Open = true
			l.Processes[name] = p
		}
		return nil
	}, func() error {
		for _, path := range stale {
			if err := removeDurably(path); err != nil {
				return err
			}
		}
		for _, manifests := range []bool{false, true} {
			for _, f := range s.Files {
				isManifest := slices.ContainsFunc(s.Targets, func(t wire.SwapTarget) bool { return d.manifest(t.Runner.Name) == f.Path })
				if isManifest != manifests {
					continue
				}
				if err := f.put(); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (f sideFile) put() error {
	if f.File == nil {
		return removeDurably(f.Path)
	}
	return place(*f.File)
}

// endSwap stores the result before it drops the journal, so that whoever finds
// the journal gone can tell how it ended.
func (r *restarter) endSwap(failure string) error {
	if err := writeRecord(r.store.records, swapResultRecord, wire.SwapResult{Failure: failure}); err != nil {
		return err
	}
	return r.store.removeRecord(swapRecord)
}
