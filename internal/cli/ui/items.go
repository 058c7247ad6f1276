package ui

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const itemHeads = "KIND\tNAME\tVERSION\tARCH\tSIZE\tDIGEST"

func itemCells(a release.Artifact, size string) string {
	return fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%.12s",
		a.Kind, cmp.Or(a.Reference, a.Name), cmp.Or(a.Version, "-"), cmp.Or(a.Arch, "-"), size, a.Digest)
}

// totalSize counts once what several items share.
func totalSize(blobs map[release.Blob]bool) string {
	var total int64
	for blob := range blobs {
		total += blob.Size
	}
	return Bytes(total)
}

// Items prints a bundle's items, and a last line with their total size.
func Items(w io.Writer, items release.Set, summary string) error {
	lines, blobs := []string{itemHeads}, map[release.Blob]bool{}
	for _, a := range items {
		lines, blobs[a.Blob] = append(lines, itemCells(a, Bytes(a.Blob.Size))), true
	}
	return table(w, fmt.Sprintf("%s\n%s (%s)\n", strings.Join(lines, "\n"), summary, totalSize(blobs)))
}

// Cache prints the entries in a folder.
func Cache(w io.Writer, dir string, entries []cache.Entry) error {
	if len(entries) == 0 {
		return table(w, "Nothing is cached in "+dir+"\n")
	}
	lines, blobs := []string{itemHeads + "\tLAST USED"}, map[release.Blob]bool{}
	for _, e := range entries {
		size := Bytes(e.Stored.Size)
		if e.Stored.Digest == "" {
			size = "no layers"
		}
		lines, blobs[e.Stored] = append(lines, itemCells(e.Artifact, size)+"\t"+e.Used.Format("2006-01-02")), true
	}
	return table(w, fmt.Sprintf("%s\n%s in %s\n", strings.Join(lines, "\n"), totalSize(blobs), dir))
}
