package ui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// Backups shows the archives at a place, oldest first.
func Backups(place string, entries []backup.Entry) string {
	if len(entries) == 0 {
		return table(place + " holds no backup.\n")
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
	return table(text.String() + problems.String())
}

// Saved shows a new backup, and what the retention did.
func Saved(saved backup.Entry, retention backup.Retention) string {
	var text strings.Builder
	for _, e := range retention.Removed {
		fmt.Fprintf(&text, "Removed %s\n", e.Location)
	}
	for _, e := range retention.Damaged {
		fmt.Fprintf(&text, "Note: %s does not count, and is left alone: %s\n", e.Location, e.Problem)
	}
	fmt.Fprintf(&text, "Wrote %s (%s), verified: revision %d, %s.\n",
		saved.Location, Bytes(saved.Size), saved.Revision, count(saved.Secrets, "Secret"))
	return table(text.String())
}

// Verified shows what a backup was proved to hold.
func Verified(v *backup.Verified) string {
	return table(fmt.Sprintf("%s is verified.\n  Cluster\t%s %s\n  Taken\t%s on %s\n"+
		"  etcd\trevision %d, %s\n  Secrets\t%d, all readable\n  Keys\t%s\n",
		v.Location, v.Identity.Cluster, v.Kubernetes(), v.Taken.Local().Format(time.DateTime), v.Identity.Node,
		v.Snapshot.Revision, Bytes(v.Snapshot.Size), v.Snapshot.Secrets, count(len(v.Keys), "file")))
}

// HostSnapshot is a snapshot of etcd on a control-plane host.
type HostSnapshot struct {
	Name       string    `json:"name"`
	Node       string    `json:"node"`
	Taken      time.Time `json:"taken"`
	Kubernetes string    `json:"kubernetes"`
	// Size is known only of a scheduled one.
	Size int64 `json:"size,omitempty"`
}

// Snapshots shows those on the hosts, and names the hosts that could not be asked.
func Snapshots(snapshots []HostSnapshot, unreachable []string) string {
	var text strings.Builder
	if len(snapshots) > 0 {
		text.WriteString("SNAPSHOT\tTAKEN\tNODE\tKUBERNETES\tSIZE\n")
	} else if len(unreachable) == 0 {
		text.WriteString("The control-plane hosts hold no snapshot.\n")
	}
	for _, s := range snapshots {
		size := "-"
		if s.Size > 0 {
			size = Bytes(s.Size)
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\n", s.Name, s.Taken.Local().Format(time.DateTime), s.Node, s.Kubernetes, size)
	}
	for _, host := range unreachable {
		fmt.Fprintf(&text, "Note: no snapshots are listed of %s\n", host)
	}
	return table(text.String())
}

// Certificates shows when each certificate expires, on disk and as served.
func Certificates(certs []status.CertificateStatus) string {
	if len(certs) == 0 {
		return "No host that can be reached has a certificate of the cluster.\n"
	}
	var text strings.Builder
	text.WriteString("NODE\tFILE\tNAME\tCA\tON DISK\tAS SERVED\n")
	for _, c := range certs {
		onDisk, served := cmp.Or(c.Problem, expiry(c.Expires, c.Now)), cmp.Or(c.ServedProblem, expiry(c.ServedExpires, c.Now))
		if !c.ServedExpires.IsZero() && c.ServedExpires.Equal(c.Expires) {
			served = "the same"
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", c.Node, c.Path, c.CommonName, c.CA, onDisk, served)
	}
	return table(text.String())
}

func expiry(end, now time.Time) string {
	const day = 24 * time.Hour
	date := end.UTC().Format("2006-01-02 15:04")
	switch left := end.Sub(now); {
	case end.IsZero():
		return "-"
	case left <= 0:
		return date + " (expired)"
	case left < 2*day:
		return fmt.Sprintf("%s (%s)", date, left.Round(time.Second))
	default:
		return fmt.Sprintf("%s (%d days)", date, left/day)
	}
}

// Findings shows each finding with its remedy, and ends with their count.
func Findings(findings []preflight.Finding) string {
	var text strings.Builder
	count := map[preflight.Severity]int{}
	for _, f := range findings {
		count[f.Severity]++
		fmt.Fprintf(&text, "%s (%s): %s\n  %s\n", f.Severity, f.Check, f.Reason, f.Remedy)
	}
	if len(findings) == 0 {
		text.WriteString("Nothing is wrong with the hosts.\n")
	} else {
		fmt.Fprintf(&text, "\nErrors: %d. Warnings: %d. Waived: %d.\n",
			count[preflight.Error], count[preflight.Warning], count[preflight.Waived])
	}
	return Clean(text.String())
}

// History shows runs, oldest first.
func History(runs []state.Run) string {
	var text strings.Builder
	text.WriteString("TIME\tWHO\tCOMMAND\tNODES\tRESULT\tMESSAGE\n")
	oneLine := strings.NewReplacer("\n", " ", "\t", " ")
	for _, run := range runs {
		note := run.Message
		if run.Credential != nil {
			note = describeGrant(*run.Credential)
		}
		if run.Error != "" {
			note = strings.TrimSpace(note + " (" + run.Error + ")")
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", run.Time.Local().Format(time.DateTime), run.Who, oneLine.Replace(run.Command),
			strings.Join(run.Nodes, ","), run.Result, oneLine.Replace(note))
	}
	return table(text.String())
}

func describeGrant(g state.Grant) string {
	who := g.User
	if len(g.Groups) > 0 {
		who += " in " + strings.Join(g.Groups, ", ")
	}
	return "for " + who + ", until " + g.Expires.Local().Format(time.DateTime)
}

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

// Items shows a bundle's items, and a last line with their total size.
func Items(items release.Set, summary string) string {
	lines, blobs := []string{itemHeads}, map[release.Blob]bool{}
	for _, a := range items {
		lines, blobs[a.Blob] = append(lines, itemCells(a, Bytes(a.Blob.Size))), true
	}
	return table(fmt.Sprintf("%s\n%s (%s)\n", strings.Join(lines, "\n"), summary, totalSize(blobs)))
}

// Cache shows the entries in a folder.
func Cache(dir string, entries []cache.Entry) string {
	if len(entries) == 0 {
		return table("Nothing is cached in " + dir + "\n")
	}
	lines, blobs := []string{itemHeads + "\tLAST USED"}, map[release.Blob]bool{}
	for _, e := range entries {
		size := Bytes(e.Stored.Size)
		if e.Stored.Digest == "" {
			size = "no layers"
		}
		lines, blobs[e.Stored] = append(lines, itemCells(e.Artifact, size)+"\t"+e.Used.Format("2006-01-02")), true
	}
	return table(fmt.Sprintf("%s\n%s in %s\n", strings.Join(lines, "\n"), totalSize(blobs), dir))
}
