package etcd

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// bbolt's file format, version 2. It has its machine's byte order, which is
// little-endian wherever Slipway runs etcd.
const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2
	// A page starts with its number, its kind, its count of elements, and how
	// many pages it overflows into.
	pageHeader  = 16
	elementSize = 16
	metaSize    = 64
	// A bucket's value starts with its root page. If that is 0, the page follows.
	bucketHeader = 16

	branchPage    = 1
	leafPage      = 2
	bucketElement = 1
)

var order = binary.LittleEndian

// pages walks the trees of a bbolt file, a page at a time. bbolt's own Check cannot
// judge a damaged file: it crashed the process on six of seven files with one wrong bit.
// It also maps the file, and so would make the whole database resident.
type pages struct {
	file io.ReaderAt
	size uint64 // of one page
	root uint64
	// seen has an entry for each page below the high-water mark.
	seen []bool
}

// A visitor gets a bucket's entries in order. It must not keep the slices.
type visitor func(bucket string, key, value []byte) error

func openPages(file io.ReaderAt, length int64) (*pages, error) {
	var newest []byte
	offset := int64(0)
	for range 2 {
		meta := make([]byte, metaSize)
		if _, err := file.ReadAt(meta, offset+pageHeader); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		sum := fnv.New64a()
		sum.Write(meta[:56])
		if order.Uint32(meta) != boltMagic || order.Uint32(meta[4:]) != boltVersion || order.Uint64(meta[56:]) != sum.Sum64() {
			offset = 4096 // a power cut can tear one of the two
			continue
		}
		if newest == nil || order.Uint64(meta[48:]) > order.Uint64(newest[48:]) {
			newest = meta
		}
		offset = int64(order.Uint32(meta[8:]))
	}
	if newest == nil {
		return nil, errors.New("it is not a database of etcd")
	}
	size, count := uint64(order.Uint32(newest[8:])), order.Uint64(newest[40:])
	if size < pageHeader+metaSize || count > uint64(length)/size {
		return nil, fmt.Errorf("it has %d bytes, too few for its %d pages of %d", length, count, size)
	}
	return &pages{file: file, size: size, root: order.Uint64(newest[16:]), seen: make([]bool, count)}, nil
}

// tree is how far the walk of one bucket has come.
type tree struct {
	bucket string
	visit  visitor
	last   []byte
	// lowerBound is the least that the next key may be, according to the branch page above it.
	lowerBound []byte
}

// descend checks that every page from one down is in bounds, is used once and has its keys in order, and visits every entry.
func (p *pages) descend(ctx context.Context, t *tree, id uint64) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	page, err := p.read(id)
	if err != nil {
		return err
	}
	return p.elements(ctx, t, id, page)
}

func (p *pages) read(id uint64) ([]byte, error) {
	count := uint64(len(p.seen))
	if id < 2 || id >= count {
		return nil, fmt.Errorf("page %d is out of bounds", id)
	}
	page := make([]byte, p.size)
	if _, err := p.file.ReadAt(page, int64(id*p.size)); err != nil {
		return nil, err
	}
	overflow := uint64(order.Uint32(page[12:]))
	if order.Uint64(page) != id || id+overflow >= count {
		return nil, fmt.Errorf("page %d has a bad header", id)
	}
	for i := id; i <= id+overflow; i++ {
		if p.seen[i] {
			return nil, fmt.Errorf("page %d is used twice", i)
		}
		p.seen[i] = true
	}
	if overflow == 0 {
		return page, nil
	}
	page = make([]byte, (1+overflow)*p.size)
	_, err := p.file.ReadAt(page, int64(id*p.size))
	return page, err
}

func (p *pages) elements(ctx context.Context, t *tree, id uint64, page []byte) error {
	kind, count := order.Uint16(page[8:]), int(order.Uint16(page[10:]))
	if kind != branchPage && kind != leafPage || pageHeader+count*elementSize > len(page) {
		return fmt.Errorf("page %d has a bad header", id)
	}
	for i := range count {
		e := page[pageHeader+i*elementSize:]
		field := func(n int) uint64 { return uint64(order.Uint32(e[4*n:])) }
		at, keySize, valueSize := field(1), field(2), field(3)
		if kind == branchPage {
			at, keySize, valueSize = field(0), field(1), 0
		}
		if at+keySize+valueSize > uint64(len(e)) {
			return fmt.Errorf("page %d has an entry that runs past its end", id)
		}
		key, value := e[at:at+keySize], e[at+keySize:at+keySize+valueSize]
		if bytes.Compare(key, t.last) <= 0 || bytes.Compare(key, t.lowerBound) < 0 {
			return fmt.Errorf("page %d has its keys out of order", id)
		}
		var err error
		if kind == branchPage {
			t.lowerBound = key
			err = p.descend(ctx, t, order.Uint64(e[8:]))
		} else if t.last = key; field(0)&bucketElement != 0 {
			err = p.bucket(ctx, &tree{bucket: string(key), visit: t.visit}, id, value)
		} else {
			err = t.visit(t.bucket, key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pages) bucket(ctx context.Context, t *tree, parent uint64, value []byte) error {
	switch {
	case len(value) >= bucketHeader && order.Uint64(value) != 0:
		return p.descend(ctx, t, order.Uint64(value))
	case len(value) >= bucketHeader+pageHeader:
		return p.elements(ctx, t, parent, value[bucketHeader:])
	}
	return fmt.Errorf("page %d has a bucket that is cut short", parent)
}
