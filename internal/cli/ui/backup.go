package ui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/backup"
)

// Backups shows the archives at a place, oldest first.
func Backups(w io.Writer, place string, entries []backup.Entry) error {
	if len(entries) == 0 {
		return table(w, place+" holds no backup.\n")
	}
	var text, problems strings.Builder
	text.WriteString("NAME\tTAKEN\tCLUSTER\tKUBERNETES\tSIZE\tSECRETS\tSTATE\n")
	for _, e := range entries {
		cluster, version, secrets := e.Cluster, e.Kubernetes, fmt.Sprint(e.Secrets)
		if e.ClusterID == "" {
			cluster, version, secrets = "-", "-", "-"
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			e.Name, e.Taken.Local().Format(time.DateTime), cluster, version, Bytes(e.Size), secrets, e.State)
		if e.Problem != "" {
			fmt.Fprintf(&problems, "Note: %s: %s\n", e.Name, e.Problem)
		}
	}
	return table(w, text.String()+problems.String())
}

// Saved shows a new backup, and what the retention did.
func Saved(w io.Writer, saved backup.Entry, retention backup.Retention) error {
	var text strings.Builder
	for _, e := range retention.Removed {
		fmt.Fprintf(&text, "Removed %s\n", e.Location)
	}
	for _, e := range retention.Damaged {
		fmt.Fprintf(&text, "Note: %s does not count, and is left alone: %s\n", e.Location, e.Problem)
	}
	fmt.Fprintf(&text, "Wrote %s (%s), verified: revision %d, %s.\n",
		saved.Location, Bytes(saved.Size), saved.Revision, count(saved.Secrets, "Secret"))
	return table(w, text.String())
}

// Verified shows what a backup was proved to hold.
func Verified(w io.Writer, v *backup.Verified) error {
	return table(w, fmt.Sprintf("%s is verified.\n  Cluster\t%s %s\n  Taken\t%s on %s\n"+
		"  etcd\trevision %d, %s\n  Secrets\t%d, all readable\n  Keys\t%s\n",
		v.Location, v.Identity.Cluster, v.Kubernetes(), v.Taken.Local().Format(time.DateTime), v.Identity.Node,
		v.Snapshot.Revision, Bytes(v.Snapshot.Size), v.Snapshot.Secrets, count(len(v.Keys), "file")))
}
