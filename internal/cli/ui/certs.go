package ui

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// Certificates shows when each certificate expires, on disk and as served.
func Certificates(w io.Writer, certs []status.CertificateStatus) error {
	if len(certs) == 0 {
		_, err := fmt.Fprintln(w, "No host that can be reached has a certificate of the cluster.")
		return err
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
	return table(w, text.String())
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
