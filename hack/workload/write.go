package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"

// write patches a ConfigMap ten times a second through the kubernetes Service, on
// a new connection each time and with no retry. Writes do not overlap, since they
// would then conflict with each other in the API server.
func write(ctx context.Context, configMap string, out io.Writer) {
	url := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")) +
		"/api/v1/namespaces/default/configmaps/" + configMap

	repeat(ctx, out, func(ctx context.Context, began int64) error { return patch(ctx, url, began) })
}

// repeat makes ten attempts a second, and prints a line for each: "ok" or "failed",
// the Unix milliseconds of its start, and any error.
func repeat(ctx context.Context, out io.Writer, attempt func(ctx context.Context, began int64) error) {
	logger := log.New(out, "", 0)
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		began := time.Now().UnixMilli()
		if err := attempt(context.WithoutCancel(ctx), began); err != nil {
			logger.Printf("failed %d %q", began, err)
		} else {
			logger.Printf("ok %d", began)
		}
	}
}

// patch reads its CAs and its token each time, as a pod must to outlive their rotation.
func patch(ctx context.Context, url string, value int64) error {
	ca, err := os.ReadFile(serviceAccount + "ca.crt")
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	token, err := os.ReadFile(serviceAccount + "token")
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, url, strings.NewReader(fmt.Sprintf(`{"data":{"at":"%d"}}`, value)))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return errors.New(response.Status + ": " + string(body))
	}
	return err
}
