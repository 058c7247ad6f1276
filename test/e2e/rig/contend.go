//go:build e2e

package rig

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Contend rewrites an annotation of the object at an API path many times a second
// during work, so that whoever reads the object and then writes it may be too late.
func (k Kube) Contend(path string, work func()) {
	r := k.rig
	r.Helper()
	pair, err := tls.X509KeyPair([]byte(k.Cert), []byte(k.Key))
	r.NoError(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(k.CA))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, ServerName: "kubernetes"}}}
	defer client.CloseIdleConnections()
	url := r.LabFile().API.ExternalURL + path

	ctx, stop := context.WithCancel(r.ctx)
	var rival errgroup.Group
	defer func() {
		stop()
		r.NoError(rival.Wait())
	}()
	rival.Go(func() error {
		for tick := range time.Tick(15 * time.Millisecond) {
			if err := annotate(ctx, client, url, tick.String()); err != nil && ctx.Err() == nil {
				return err
			} else if ctx.Err() != nil {
				break
			}
		}
		return nil
	})
	work()
}

func annotate(ctx context.Context, client *http.Client, url, value string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPatch, url, strings.NewReader(fmt.Sprintf(`{"metadata": {"annotations": {"rival": %q}}}`, value)))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/merge-patch+json")
	res, err := client.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", res.Status, body)
	}
	return err
}
