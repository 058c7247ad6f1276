package process

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

// storedFile is a file or a link.
type storedFile struct {
	Mode          uint32
	Content, Link string
}

func storedAs(f agentapi.File) storedFile { return storedFile{f.Mode, string(f.Content), f.Link} }

// diskImage has a machine's files by their paths below its root. /run is left out, since it is in memory.
type diskImage map[string]storedFile

func (m *machine) image() diskImage {
	image := diskImage{}
	m.ok(filepath.WalkDir(m.root, func(name string, e fs.DirEntry, err error) error {
		if name == m.root+"/run" {
			return fs.SkipDir
		}
		if err == nil && !e.IsDir() {
			image[strings.TrimPrefix(name, m.root)] = storedAs(*hosttest.Must(hostfs.LoadFile(name)))
		}
		return err
	}))
	return image
}

// restore makes the machine's files those of an image.
func (m *machine) restore(image diskImage) {
	present := m.image()
	for _, name := range differing(present, image) {
		f, wanted := image[name]
		m.ok(os.RemoveAll(m.root + name))
		if f.Link != "" {
			m.ok(os.Symlink(f.Link, m.root+name))
		} else if wanted {
			m.ok(os.WriteFile(m.root+name, []byte(f.Content), 0o600))
			m.ok(os.Chmod(m.root+name, fs.FileMode(f.Mode)))
		}
	}
}

func differing(a, b diskImage) (names []string) {
	all := maps.Clone(a)
	maps.Copy(all, b)
	for name := range all {
		if a[name] != b[name] {
			names = append(names, name)
		}
	}
	return names
}

func isStaged(name string) bool { return strings.HasPrefix(path.Base(name), ".") }

func isRecord(name string) bool {
	return strings.HasPrefix(name, layout.Records+"/") || strings.HasPrefix(name, layout.Opt+"/")
}

// cutPoint is a machine at one moment.
type cutPoint struct {
	name    string
	running map[string]liveRun
	// written is what a kill leaves, and what a power loss leaves at best. synced is what it leaves at worst.
	written, synced diskImage
}

// cutsOf returns the machine after each step of some work, and at its end. A name counts as synced once its
// folder has been, and a file that was not synced itself is then empty. Folders are never lost.
func (m *machine) cutsOf(work func()) (cuts []cutPoint) {
	written := m.image()
	synced, syncedContents := maps.Clone(written), map[string]bool{}
	for _, f := range written {
		syncedContents[f.Content] = true
	}
	cut := func(what string) {
		before := written
		written = m.image()
		m.wantOneChange(what, differing(before, written))
		cuts = append(cuts, cutPoint{fmt.Sprintf("step %d (%s)", len(cuts), what), maps.Clone(m.running), written, maps.Clone(synced)})
	}
	m.onStep = func(what string, file *os.File) error {
		if cut(what); file == nil {
			return nil
		}
		name := strings.TrimPrefix(file.Name(), m.root)
		if f, isFile := written[name]; isFile {
			syncedContents[f.Content] = true
		}
		maps.DeleteFunc(synced, func(child string, _ storedFile) bool { return path.Dir(child) == name })
		for child, f := range written {
			if !syncedContents[f.Content] {
				f.Content = ""
			}
			if path.Dir(child) == name {
				synced[child] = f
			}
		}
		return nil
	}
	work()
	m.onStep = nil
	cut("the end")
	return cuts
}

// wantOneChange proves that no change of a file goes without a cut of its own.
func (m *machine) wantOneChange(what string, changed []string) {
	count := 0
	for _, name := range changed {
		if !isStaged(name) {
			count++
		}
	}
	if count > 1 {
		m.t.Errorf("%q changed with no sync between them, before %q", changed, what)
	}
}

// afterEachKill puts the machine in the state of each cut, with its processes still running.
func (m *machine) afterEachKill(cuts []cutPoint, check func()) {
	for _, cut := range cuts {
		m.restore(cut.written)
		m.running = maps.Clone(cut.running)
		m.checkAfter("a kill at "+cut.name, check)
	}
}

// afterEachPowerLoss gives the machine each disk that a power loss at one of the cuts can leave. Booting is left to check.
func (m *machine) afterEachPowerLoss(cuts []cutPoint, check func()) {
	seen := map[string]bool{}
	for _, cut := range cuts {
		for i, image := range []diskImage{cut.written, cut.synced} {
			if key := fmt.Sprint(image); !seen[key] {
				seen[key] = true
				m.restore(image)
				m.checkAfter("a power loss at "+cut.name+[]string{", which lost nothing", ", which lost all that was not synced"}[i], check)
			}
		}
	}
}

// checkAfter ends the test at the first failure, and says what led to it.
func (m *machine) checkAfter(cause string, check func()) {
	defer func() {
		if m.t.Failed() {
			m.t.Fatal("that was after " + cause)
		}
	}()
	check()
}
