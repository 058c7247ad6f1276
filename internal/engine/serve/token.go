package serve

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/vault"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
)

const (
	// tokenDuty names the renewal of the Vault token on the page and in the metrics.
	tokenDuty = "vault"
	// lastWarning is how long before its end a token that cannot be extended counts as a failure.
	lastWarning = 7 * 24 * time.Hour
	// The pause between two renewals lies between these.
	shortestRenewal, longestRenewal = time.Second, time.Hour
)

// keepToken renews the spec's Vault token from now on, in place of any earlier one. It works beside the rounds and outlives
// the link: a long repair, or hosts that cannot be reached, must not let the token expire.
func (k *Keeper) keepToken(ctx context.Context, config clusterfile.Vault) {
	k.dropToken()
	if config.Token == nil {
		k.Board.Excused(tokenDuty)
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	k.stopRenewing = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		if client, err := vault.New(config); err != nil {
			k.reportToken(err)
		} else {
			k.renew(ctx, client)
		}
	}()
}

func (k *Keeper) dropToken() {
	if k.stopRenewing != nil {
		k.stopRenewing()
		k.stopRenewing = nil
	}
}

// renew returns when ctx ends, or at once for a token that never expires.
func (k *Keeper) renew(ctx context.Context, client *vault.Client) {
	for pause := k.Interval; ; {
		lease, err := client.RenewToken(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			pause = min(pause, k.Interval)
		case lease.TTL == 0:
			k.reportToken(nil)
			return
		default:
			// After a third of the TTL, there is time left for many more attempts.
			pause, err = min(max(lease.TTL/3, shortestRenewal), longestRenewal), nearItsEnd(lease)
		}
		k.reportToken(err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func nearItsEnd(lease vault.Lease) error {
	if !lease.Capped || lease.TTL > lastWarning {
		return nil
	}
	return fmt.Errorf("the token reaches its maximum TTL on %s; give serve a periodic token, or use pki.vault.appRole",
		time.Now().Add(lease.TTL).Format(time.DateOnly))
}

// reportToken does not say the same failure twice in a row.
func (k *Keeper) reportToken(err error) {
	k.Board.AttemptedAside(tokenDuty, err)
	message := ""
	if err != nil {
		message = tokenDuty + ": " + err.Error()
	}
	if message != "" && message != k.toldOfToken {
		k.Events(event.Event{Time: time.Now(), Kind: event.Notice, Message: message})
	}
	k.toldOfToken = message
}
