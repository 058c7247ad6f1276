package download

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	// retries is how many attempts may follow one another without a new byte.
	retries      = 6
	longestPause = 2 * time.Minute
)

// ErrNotFound is wrapped by the error for something that a server does not have.
var ErrNotFound = errors.New("404 Not Found")

// lasting is an error that another attempt would only repeat.
type lasting struct{ error }

func (e lasting) Unwrap() error { return e.error }

// advanced is the error of an attempt that got further than any before it.
type advanced struct{ error }

func (e advanced) Unwrap() error { return e.error }

type busyError struct {
	status string
	wait   time.Duration
}

func (e busyError) Error() string { return e.status }

func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	return 0
}

// refusal explains an answer that is neither a success nor a reason to retry.
func refusal(status int) error {
	switch status {
	case http.StatusNotFound:
		return lasting{ErrNotFound}
	case http.StatusUnauthorized, http.StatusForbidden:
		const advice = "check the login for this host under artifacts.credentials, or in Docker's configuration"
		return lasting{fmt.Errorf("%d %s: %s", status, http.StatusText(status), advice)}
	}
	return lasting{fmt.Errorf("%d %s", status, http.StatusText(status))}
}

// judge marks an error as lasting if it is, and takes out the URL, which after a redirect may hold a token.
func judge(err error) error {
	var (
		busy     busyError
		final    lasting
		distrust *tls.CertificateVerificationError
		unknown  *net.DNSError
		refused  *transport.Error
		local    *fs.PathError
		request  *url.Error
	)
	switch {
	case errors.As(err, &busy):
		return busy
	case errors.As(err, &distrust):
		return lasting{fmt.Errorf("%w: a private CA goes in artifacts.caCert", distrust)}
	case errors.As(err, &unknown) && unknown.IsNotFound:
		return lasting{fmt.Errorf("%w: without internet access, set artifacts.mirrors or httpProxy, or list a bundle", unknown)}
	case errors.As(err, &refused):
		return refusal(refused.StatusCode)
	case errors.As(err, &final):
		return final
	case errors.As(err, &local):
		return lasting{err}
	case errors.As(err, &request):
		return request.Err
	}
	return err
}

// persist repeats an attempt, with growing pauses or those that the server asks for.
func (c *Client) persist(ctx context.Context, w Watcher, attempt func() error) error {
	pauses := backoff.WithMaxRetries(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(c.FirstPause), backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0)), retries)
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.As(err, new(advanced)) {
			pauses.Reset()
		}
		if err = judge(err); errors.As(err, new(lasting)) {
			return err
		}
		pause := pauses.NextBackOff()
		if pause == backoff.Stop {
			return fmt.Errorf("%w, in %d attempts", err, retries+1)
		}
		if busy, ok := errors.AsType[busyError](err); ok {
			pause = min(max(pause, busy.wait), longestPause)
		}
		if w.Waiting != nil {
			w.Waiting(fmt.Sprintf("%v; trying again in %s", err, pause.Round(100*time.Millisecond)))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
