package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

// IsDigest says whether text is a SHA-256 in lower-case hex, and so safe as a file's name.
var IsDigest = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString

// Checksum reads the SHA-256 of the file at url from the list that is published with it.
func (c *Client) Checksum(ctx context.Context, url, list string, w Watcher) (string, error) {
	text, err := c.Read(ctx, list, 1<<20, w)
	if err != nil {
		return "", err
	}
	if checksum := findChecksum(string(text), path.Base(url)); checksum != "" {
		return checksum, nil
	}
	return "", fmt.Errorf("%s holds no SHA-256 for %s", list, path.Base(url))
}

func findChecksum(list, name string) string {
	for line := range strings.Lines(list) {
		words := strings.Fields(line)
		if len(words) == 0 || !IsDigest(strings.ToLower(words[0])) {
			continue // a list may stand inside a PGP signature
		}
		if len(words) == 1 || path.Base(strings.TrimPrefix(words[1], "*")) == name {
			return strings.ToLower(words[0])
		}
	}
	return ""
}

// Read returns a small document.
func (c *Client) Read(ctx context.Context, url string, limit int64, w Watcher) (data []byte, err error) {
	if err := c.persist(ctx, w, func() error {
		data, _, err = read(ctx, c.site(), url, nil, limit)
		return err
	}); err != nil {
		return nil, fmt.Errorf("download %s: %w", url, err)
	}
	return data, nil
}

func read(ctx context.Context, client *http.Client, url string, header http.Header, limit int64) ([]byte, http.Header, error) {
	response, err := get(ctx, client, url, header)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, nil, refusal(response.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(data)) > limit {
		return nil, nil, lasting{fmt.Errorf("it is larger than %d MiB", limit>>20)}
	}
	return data, response.Header, err
}

// stallLimit is how long a server may send nothing before it is asked again.
const stallLimit = time.Minute

// get returns a response whose body fails when it stalls.
func get(ctx context.Context, client *http.Client, url string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		cancel(nil)
		return nil, lasting{err}
	}
	if header != nil {
		request.Header = header.Clone()
	}
	response, err := client.Do(request)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	stalled := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("no data for %s", stallLimit)) })
	response.Body = &watchedBody{response.Body, cancel, stalled}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(stallLimit)
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	b.timer.Stop()
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// File downloads url into dir, under the name of its checksum, and returns it open,
// checked and locked. It goes on from whatever an earlier download left there, so
// one that is complete costs no request. The caller closes it, and may remove it.
func (c *Client) File(ctx context.Context, url, checksum, dir string, w Watcher) (*os.File, error) {
	file, err := c.save(ctx, func() (*http.Client, error) { return c.site(), nil }, url, checksum, dir, w)
	if err != nil {
		return nil, fmt.Errorf("download %s: %w", url, err)
	}
	return file, nil
}

func (c *Client) save(ctx context.Context, connect func() (*http.Client, error), url, checksum, dir string, w Watcher) (*os.File, error) {
	if !IsDigest(checksum) {
		return nil, fmt.Errorf("%q is not a SHA-256", checksum)
	}
	file, err := openLocked(ctx, filepath.Join(dir, checksum), w)
	if err != nil {
		return nil, err
	}
	t := &transfer{file: file, sum: sha256.New(), watcher: w}
	if t.have, err = io.Copy(t.sum, file); err == nil && t.digest() != checksum {
		err = c.persist(ctx, w, func() error {
			client, err := connect()
			if err != nil {
				return err
			}
			return t.attempt(ctx, client, url, checksum)
		})
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		if t.have == 0 {
			_ = os.Remove(file.Name()) // there is nothing to go on from
		}
		file.Close()
		return nil, err
	}
	return file, nil
}

// openLocked waits for any other download of the same content.
func openLocked(ctx context.Context, name string, w Watcher) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	report := w.Waiting
	if report == nil {
		report = func(string) {}
	}
	if err := wait.For(ctx, 50*time.Millisecond, 24*time.Hour, report, func(context.Context) (string, error) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return "another download of the same file", nil
		}
		return "", err
	}); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// transfer is a file that is being filled, and the hash of what it has.
type transfer struct {
	file        *os.File
	sum         hash.Hash
	have, total int64
	// furthest is the most that an attempt has ended with.
	furthest int64
	watcher  Watcher
}

func (t *transfer) digest() string { return hex.EncodeToString(t.sum.Sum(nil)) }

func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.file.Write(p)
	t.sum.Write(p[:n])
	if t.have += int64(n); t.watcher.Progress != nil {
		t.watcher.Progress(t.have, t.total)
	}
	return n, err
}

func (t *transfer) restart() error {
	t.sum.Reset()
	t.have = 0
	return t.file.Truncate(0)
}

func (t *transfer) attempt(ctx context.Context, client *http.Client, url, checksum string) error {
	header := http.Header{}
	if t.have > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", t.have))
	}
	response, err := get(ctx, client, url, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = t.restart()
	case http.StatusPartialContent:
	case http.StatusRequestedRangeNotSatisfiable:
		return cmp.Or(t.restart(), errors.New("what was there already is too long"))
	default:
		err = refusal(response.StatusCode)
	}
	if err != nil {
		return err
	}
	resumed := t.have > 0
	if response.ContentLength > 0 {
		t.total = t.have + response.ContentLength
	}
	_, err = io.Copy(t, response.Body)
	switch got := t.digest(); {
	case got == checksum:
		return nil
	case err != nil && t.have > t.furthest:
		t.furthest = t.have
		return advanced{err}
	case err != nil:
		return err
	case resumed: // the first part may have been the wrong one
		return cmp.Or(t.restart(), errors.New("its parts do not fit together"))
	default:
		return cmp.Or[error](t.restart(), lasting{fmt.Errorf("its SHA-256 is %s, but the published one is %s", got, checksum)})
	}
}
