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

// Journal holds both sides of a swap whole. Whenever the swap is cut short,
// either side can be put in place from it alone.
type Journal struct {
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
	Entry *Entry     `json:"entry,omitempty"`
}

// Restarting names the processes of an unfinished swap.
func (d *Store) Restarting() ([]string, error) {
	j, err := readIntact[Journal](d.records, journalRecord)
	if j == nil {
		return nil, err
	}
	var names []string
	for _, target := range j.New.Targets {
		names = append(names, target.Runner.Name)
	}
	return names, nil
}

// Begin writes the journal. Nothing that runs is touched yet.
func (r *restarter) Begin(ctx context.Context, req wire.SwapRequest) error {
	if unfinished, err := r.store.Restarting(); err != nil || unfinished != nil {
		return errors.Join(err, errors.New("another swap has not finished on this host"))
	}
	files, err := r.keys.withKeys(req.Certificates)
	if err != nil {
		return err
	}
	if err := r.store.install(req.Files.Dirs, req.Files.Labels, nil); err != nil {
		return err
	}
	j := Journal{New: side{Targets: req.Targets}, Clear: req.Clear, Revert: req.Revert, Timeout: req.Timeout}
	if j.Paths, err = takeBaseline(ctx, req.Paths); err != nil {
		return err
	}
	for i, target := range req.Targets {
		old, err := r.store.Process(target.Runner.Name)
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
func (d *Store) writeJournal(j *Journal, files []ManagedFile) error {
	return d.update(func(l *Inventory) error {
		return j.addFiles(d, l, files)
	}, func() error {
		return errors.Join(d.removeRecord(resultRecord), writeRecord(d.records, journalRecord, j))
	})
}

// addFiles gives the journal both sides of each file, and of the manifest of each
// pod that restarts unchanged. Hand edits are saved now, before any is removed.
func (j *Journal) addFiles(d *Store, l *Inventory, files []ManagedFile) error {
	snapshot := func(path string) (sideFile, error) {
		f, err := loadFile(path)
		old := sideFile{Path: path, File: f}
		if e, known := l.Entries[path]; known {
			old.Entry = &e
		}
		return old, err
	}
	next := &Inventory{Entries: maps.Clone(l.Entries)}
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
func (d *Store) putSide(s side, stale []string) error {
	return d.update(func(l *Inventory) error {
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
	return placeFile(*f.File)
}

// end stores the result before it drops the journal, so that whoever finds
// the journal gone can tell how it ended.
func (r *restarter) end(failure string) error {
	if err := writeRecord(r.store.records, resultRecord, wire.SwapResult{Failure: failure}); err != nil {
		return err
	}
	return r.store.removeRecord(journalRecord)
}
