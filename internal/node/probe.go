//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/pki"
)

const probeTimeout = 3 * time.Second

// probe returns the lines of a healthy answer. Each probe has its own
// connection, so that the answer is from the process that listens now.
func probe(ctx context.Context, target string) ([]string, error) {
	transport := &http.Transport{DisableKeepAlives: true}
	if strings.HasPrefix(target, "https:") {
		ca, err := os.ReadFile(layout.CACert)
		if err != nil {
			return nil, err
		}
		if transport.TLSClientConfig, err = pki.TrustOnly(ca); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s gave no answer in %s", target, probeTimeout)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 2<<20))
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(string(body)), "\n")
	if resp.StatusCode == http.StatusForbidden {
		return nil, fmt.Errorf("%s is not yet open to health checks", req.URL.Path)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %d: %s", req.URL.Path, resp.StatusCode, complaint(lines))
	}
	return lines, nil
}

// complaint picks the first failed check of a Kubernetes or etcd health page.
func complaint(lines []string) string {
	for _, line := range lines {
		if failed, ok := strings.CutPrefix(line, "[-]"); ok {
			return strings.TrimSuffix(failed, ": reason withheld")
		}
	}
	return clip(lines[0])
}
