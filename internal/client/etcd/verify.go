package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// VerifySnapshot checks a snapshot's checksum and every page of its database,
// that it holds keys, and that an API server with the given
// EncryptionConfiguration could read each of its Secrets. That is empty if
// encryption is off. The file's offset does not move, and little memory is needed.
func VerifySnapshot(ctx context.Context, file *os.File, encryptionConfig []byte) (state.Database, error) {
	secrets, err := newCensus(encryptionConfig)
	if err != nil {
		return state.Database{}, err
	}
	found, err := checkTrailer(ctx, file)
	if err != nil {
		return state.Database{}, err
	}
	revisions, err := scan(ctx, file, found.Size-sha256.Size, secrets.note)
	if err != nil {
		return state.Database{}, err
	}
	found.Revision, found.Secrets = revisions.Current, len(secrets.live)
	return found, secrets.verdict()
}

// LacksDataID says that a verified snapshot has no namespace kube-system with the given UID. The key may have any
// prefix, and both protobuf and JSON hold the UID as text. A namespace that is encrypted gets the benefit of the doubt.
func LacksDataID(ctx context.Context, file *os.File, verified state.Database, id string) (bool, error) {
	found := false
	_, err := scan(ctx, file, verified.Size-sha256.Size, func(key, value []byte, _ bool) {
		if bytes.HasSuffix(key, []byte("/namespaces/kube-system")) {
			found = found || bytes.Contains(value, []byte(id)) || bytes.HasPrefix(value, []byte(encryptedPrefix))
		}
	})
	return !found, err
}

// Revisions says how far a database has come.
type Revisions struct {
	// Newest is that of its last entry. Current is higher if that has been compacted away.
	Newest, Current int64
}

// ReadRevisions checks every page of a database, with or without a checksum at
// its end, and that it holds keys.
func ReadRevisions(ctx context.Context, database string) (Revisions, error) {
	file, err := os.Open(database)
	if err != nil {
		return Revisions{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Revisions{}, err
	}
	return scan(ctx, file, info.Size(), func(_, _ []byte, _ bool) {})
}

// ErrNoKeys is the error for a database that is whole, and empty.
var ErrNoKeys = errors.New("the snapshot holds no keys")

// revisionSize is that of two numbers with "_" between. A deletion's has a "t" after it.
const revisionSize = 17

func scan(ctx context.Context, file io.ReaderAt, size int64, each func(key, value []byte, deleted bool)) (Revisions, error) {
	var found Revisions
	p, err := openPages(file, size)
	if err != nil {
		return found, fmt.Errorf("the snapshot does not open: %w", err)
	}
	var entry mvccpb.KeyValue
	visit := func(bucket string, key, value []byte) error {
		switch {
		case bucket == "meta" && string(key) == "finishedCompactRev" && len(value) >= revisionSize:
			found.Current = max(found.Current, int64(binary.BigEndian.Uint64(value)))
		case bucket == "key":
			if len(key) < revisionSize || proto.Unmarshal(value, &entry) != nil {
				return fmt.Errorf("the entry after revision %d cannot be decoded", found.Newest)
			}
			found.Newest = int64(binary.BigEndian.Uint64(key))
			found.Current = max(found.Current, found.Newest)
			each(entry.Key, entry.Value, len(key) > revisionSize)
		}
		return nil
	}
	switch err := p.descend(ctx, &tree{visit: visit}, p.root); {
	case ctx.Err() != nil:
		return found, context.Cause(ctx)
	case err != nil:
		return found, fmt.Errorf("the snapshot is damaged: %w", err)
	case found.Newest == 0:
		return found, ErrNoKeys
	}
	return found, nil
}

// checkTrailer fills in the size and the digest.
func checkTrailer(ctx context.Context, file *os.File) (state.Database, error) {
	info, err := file.Stat()
	if err != nil {
		return state.Database{}, err
	}
	hash, buffer := sha256.New(), make([]byte, 1<<20)
	body := max(0, info.Size()-sha256.Size)
	for at := int64(0); at < body; at += int64(len(buffer)) {
		if ctx.Err() != nil {
			return state.Database{}, context.Cause(ctx)
		}
		n, err := file.ReadAt(buffer[:min(int64(len(buffer)), body-at)], at)
		if err != nil {
			return state.Database{}, err
		}
		hash.Write(buffer[:n])
	}
	trailer, err := io.ReadAll(io.NewSectionReader(file, body, sha256.Size))
	if err != nil {
		return state.Database{}, err
	}
	if !bytes.Equal(trailer, hash.Sum(nil)) {
		return state.Database{}, errors.New("the snapshot does not match its checksum")
	}
	hash.Write(trailer)
	return state.Database{Size: info.Size(), Digest: hex.EncodeToString(hash.Sum(nil))}, nil
}
