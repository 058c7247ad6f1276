// Package share keeps the blobs that a host gets during a run, and passes them on to other hosts.
//
// A blob lies in a file without a name, so nothing is left of it however the agent ends. The server has a certificate
// made for the run, and gives a blob to whoever sends its random ticket. Both travel only over SSH. No host need trust
// another, since a blob is used only after its digest has been checked.
package share

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Store has one run's blobs.
type Store struct {
	// Dir is a folder on the disk that takes them.
	Dir string
	// DiskOf is normally survey.DiskOf.
	DiskOf func(dir string) (state.Disk, bool)

	mu sync.Mutex
	// kept is by ticket.
	kept map[string]*io.SectionReader
	// server is nil before the first blob.
	server *server
	files  []*os.File
}

// hasRoom says that the disk stays clear of the kubelet's eviction, even once all is unpacked.
func (s *Store) hasRoom(req agentapi.KeepRequest) bool {
	const unpacked = 2 << 30
	disk, known := s.DiskOf(s.Dir)
	return known && disk.Free-req.Blob.Size-unpacked > req.EvictsBelow.On(disk)
}

// Keep stores a blob, from the request's host or else from body, and offers it.
func (s *Store) Keep(ctx context.Context, req agentapi.KeepRequest, body io.Reader) (agentapi.KeepResult, error) {
	if !s.hasRoom(req) {
		return agentapi.KeepResult{Obstacle: "its disk is too full to keep a copy"}, nil
	}
	server, file, err := s.prepare(ctx, req)
	if err != nil {
		return agentapi.KeepResult{Obstacle: err.Error()}, nil //nolint:nilerr // the caller uploads instead
	}
	offer, err := s.receive(ctx, req, body, server, file)
	return agentapi.KeepResult{Offer: offer}, err
}

// receive fills a file with the blob, and has the server offer it.
func (s *Store) receive(
	ctx context.Context, req agentapi.KeepRequest, body io.Reader, server *server, file *os.File,
) (agentapi.Offer, error) {
	if req.From != nil {
		remote, err := fetch(ctx, *req.From)
		if err != nil {
			return agentapi.Offer{}, err
		}
		defer remote.Close()
		body = remote
	}
	hash := sha256.New()
	if _, err := io.CopyN(io.MultiWriter(file, hash), body, req.Blob.Size); err != nil {
		return agentapi.Offer{}, fmt.Errorf("receive a blob: %w", err)
	}
	if err := hostfs.CheckDigest("a blob", hash.Sum(nil), req.Blob.Digest); err != nil {
		return agentapi.Offer{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != server {
		return agentapi.Offer{}, errors.New("the run has ended")
	}
	offer := agentapi.Offer{At: server.at, Certificate: server.certificate, Ticket: rand.Text()}
	s.kept[offer.Ticket] = io.NewSectionReader(file, 0, req.Blob.Size)
	return offer, nil
}

// prepare starts the server unless it runs, and makes a file that Clear closes.
func (s *Store) prepare(ctx context.Context, req agentapi.KeepRequest) (_ *server, _ *os.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil {
		if s.server, err = listen(ctx, req.At, s.Open); err != nil {
			return nil, nil, err
		}
		s.kept = map[string]*io.SectionReader{}
	}
	file, err := os.CreateTemp(s.Dir, "blob-")
	if err != nil {
		return nil, nil, err
	}
	s.files = append(s.files, file)
	return s.server, file, os.Remove(file.Name())
}

// Open returns a new reader of a kept blob.
func (s *Store) Open(ticket string) (io.Reader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	blob := s.kept[ticket]
	if blob == nil {
		return nil, errors.New("no such blob is kept")
	}
	return io.NewSectionReader(blob, 0, blob.Size()), nil
}

// Clear closes the port, and frees the blobs' room.
func (s *Store) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil {
		s.server.close()
	}
	for _, file := range s.files {
		_ = file.Close() // nothing will read it again
	}
	s.server, s.kept, s.files = nil, nil, nil
}
