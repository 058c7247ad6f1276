package support

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"sync"
	"time"
)

// archive is the only way into a bundle, and scrubs all that takes it. It is safe for concurrent use.
type archive struct {
	scrub scrubber
	time  time.Time

	mu   sync.Mutex
	gzip *gzip.Writer
	tar  *tar.Writer
	err  error
}

func newArchive(w io.Writer, scrub scrubber, now time.Time) *archive {
	compressed := gzip.NewWriter(w)
	return &archive{scrub: scrub, time: now, gzip: compressed, tar: tar.NewWriter(compressed)}
}

func (a *archive) addText(name, text string) { a.add(name, a.scrub.text(text), nil) }

func (a *archive) addJSON(name string, value any) {
	text, err := a.scrub.json(value)
	a.add(name, text, err)
}

func (a *archive) add(name, text string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err = cmp.Or(a.err, err); a.err == nil {
		// Parts of a name come from hosts, and must not lead out of the folder.
		a.err = a.tar.WriteHeader(&tar.Header{
			Name:    "slipway-support" + path.Clean("/"+name),
			Mode:    0o600,
			Size:    int64(len(text)),
			ModTime: a.time,
		})
	}
	if a.err == nil {
		_, a.err = io.WriteString(a.tar, text)
	}
}

// close returns the first error.
func (a *archive) close() error { return cmp.Or(a.err, errors.Join(a.tar.Close(), a.gzip.Close())) }
