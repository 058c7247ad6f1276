package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/vault/api"
)

// Lease is how long a token lasts.
type Lease struct {
	// TTL is zero for a token that never expires.
	TTL time.Duration
	// Capped says that the token has met its maximum TTL, past which no renewal takes it.
	Capped bool
}

// RenewToken extends the life of the cluster file's token. An AppRole needs none of this: it logs in again.
func (c *Client) RenewToken(ctx context.Context) (Lease, error) {
	if c.config.Token == nil {
		return Lease{}, nil
	}
	token := c.config.Token.Reveal()
	as := c.api.WithRequestCallbacks(func(r *api.Request) { r.ClientToken = token }).Logical()
	answer, err := as.WriteWithContext(ctx, "auth/token/renew-self", nil)
	if err == nil && answer != nil && answer.Auth != nil {
		// The only warning of a renewal is that Vault has cut the TTL.
		return Lease{TTL: time.Duration(answer.Auth.LeaseDuration) * time.Second, Capped: len(answer.Warnings) > 0}, nil
	}
	remedy := ""
	switch statusOf(err) {
	case http.StatusBadRequest:
		// Vault refuses to renew a token that never expires, as it does one that is not renewable.
		self, _ := as.ReadWithContext(ctx, "auth/token/lookup-self") // without an answer, the refusal stands
		if ttl, unreadable := self.TokenTTL(); self != nil && unreadable == nil && ttl == 0 {
			return Lease{}, nil
		}
		remedy = "; use a periodic token, or pki.vault.appRole"
	case http.StatusForbidden:
		remedy = "; check that it has not expired, and that its policy allows update on auth/token/renew-self"
	}
	if err == nil {
		err = errors.New("the answer has no lease")
	}
	return Lease{}, fmt.Errorf("renew the token in %s at %s: %w%s", c.config.Token, c.config.Address, c.explain(err, token), remedy)
}
