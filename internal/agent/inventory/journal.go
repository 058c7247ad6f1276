package inventory

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Journal holds both sides of a restart whole. Whenever the restart is cut short,
// either side can be put in place from it alone.
type Journal struct {
	Old     Side          `json:"old"`
	New     Side          `json:"new"`
	Clear   []string      `json:"clear,omitempty"`
	Revert  bool          `json:"revert"`
	Timeout time.Duration `json:"timeout"`
	// Paths, unless nil, is what the new side must still reach.
	Paths *PathBaseline `json:"paths,omitempty"`
	// Failure is set once the new side has been given up.
	Failure string `json:"failure,omitempty"`
}

// Side is the state of the restarted processes and their files, either before the restart or after it.
type Side struct {
	Targets []agentapi.RestartTarget `json:"targets"`
	Files   []sideFile               `json:"files"`
	// Unanswered are the processes whose request for new certificates this side does not meet.
	Unanswered []string `json:"unanswered,omitempty"`
}

// sideFile is a path as one side has it. File is nil where there is nothing, and
// Entry where the inventory does not know it.
type sideFile struct {
	Path  string         `json:"path"`
	File  *agentapi.File `json:"file,omitempty"`
	Entry *Entry         `json:"entry,omitempty"`
}

// Restarting names the processes of an unfinished restart.
func (s *Store) Restarting() ([]string, error) {
	j, err := hostfs.ReadIntact[Journal](s.Records, JournalRecord)
	if j == nil {
		return nil, err
	}
	var names []string
	for _, target := range j.New.Targets {
		names = append(names, target.Runner.Name)
	}
	return names, nil
}

// WriteJournal adds both sides of the files to a journal, and stores it in place of the last result.
func (s *Store) WriteJournal(j *Journal, files []ManagedFile) error {
	return s.Update(func(inv *Inventory) error {
		return j.addFiles(s, inv, files)
	}, func() error {
		return errors.Join(s.RemoveRecord(ResultRecord), hostfs.WriteRecord(s.Records, JournalRecord, j))
	})
}

// addFiles gives the journal both sides of each file, and of the manifest of each
// pod that restarts unchanged. Hand edits are saved now, before any is removed.
func (j *Journal) addFiles(s *Store, inv *Inventory, files []ManagedFile) error {
	snapshot := func(path string) (sideFile, error) {
		f, err := hostfs.LoadFile(path)
		old := sideFile{Path: path, File: f}
		if e, known := inv.Entries[path]; known {
			old.Entry = &e
		}
		return old, err
	}
	next := &Inventory{Entries: maps.Clone(inv.Entries)}
	for _, f := range files {
		old, err := snapshot(f.Path)
		if err != nil {
			return err
		}
		inv.announceParents(f.Path)
		if err := s.announceFile(next, f); err != nil {
			return err
		}
		replacement := sideFile{f.Path, &f.File, new(next.Entries[f.Path])}
		if slices.ContainsFunc(j.New.Targets, func(t agentapi.RestartTarget) bool { return slices.Contains(t.Stays, f.Path) }) {
			old = replacement
		}
		j.Old.Files, j.New.Files = append(j.Old.Files, old), append(j.New.Files, replacement)
	}
	for _, target := range j.New.Targets {
		path := s.Manifest(target.Runner.Name)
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

// PutSide makes the files and the inventory those of one side. Manifests come last,
// since the kubelet acts on them at once.
func (s *Store) PutSide(side Side, stale []string) error {
	return s.Update(func(inv *Inventory) error {
		for _, f := range side.Files {
			delete(inv.Entries, f.Path)
			if f.Entry != nil {
				inv.Entries[f.Path] = *f.Entry
			}
		}
		for _, target := range side.Targets {
			inv.Started(target.Runner, "")
		}
		for _, name := range side.Unanswered {
			p := inv.Processes[name]
			p.Request.Open = true
			inv.Processes[name] = p
		}
		return nil
	}, func() error {
		for _, path := range stale {
			if err := hostfs.RemoveDurably(path); err != nil {
				return err
			}
		}
		manifests := lists.Map(side.Targets, func(t agentapi.RestartTarget) string { return s.Manifest(t.Runner.Name) })
		isManifest := func(f sideFile) bool { return slices.Contains(manifests, f.Path) }
		for _, f := range slices.Concat(lists.Without(side.Files, isManifest), lists.Filter(side.Files, isManifest)) {
			if err := f.put(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f sideFile) put() error {
	if f.File == nil {
		return hostfs.RemoveDurably(f.Path)
	}
	return hostfs.PlaceFile(*f.File)
}

// PathBaseline is what a node reached before a change, and so must reach after it.
type PathBaseline struct {
	Targets state.PathTargets `json:"targets"`
	Reached state.Reach       `json:"reached"`
}
