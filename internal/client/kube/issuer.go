package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
)

// IssuerState is how an API server stands with an OpenID Connect issuer.
type IssuerState int

// The states.
const (
	// IssuerReached also covers keys that the issuer has allowed the API server to cache.
	IssuerReached IssuerState = iota
	// IssuerNeverReached means that the API server takes none of the issuer's tokens.
	IssuerNeverReached
	// IssuerLost means that it takes only tokens of the keys that it already has.
	IssuerLost
)

// ProbeIssuer has the API server review a token in an issuer's name, which is valid but for its signature. That makes
// it fetch the issuer's keys, and its complaint says how that went. No health check or metric tells as much.
func (c *Client) ProbeIssuer(ctx context.Context, issuer string, audiences []string) (IssuerState, error) {
	const year2100 = 4102444800
	claims, _ := json.Marshal(map[string]any{"iss": issuer, "aud": audiences, "exp": year2100}) // these always encode
	encode := base64.RawURLEncoding.EncodeToString
	token := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(claims) + "." + encode([]byte("unsigned"))
	question := authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	review, err := fetch[authenticationv1.TokenReview](ctx, c.post(question, "/apis/authentication.k8s.io/v1/tokenreviews"))
	switch {
	case err != nil:
		return IssuerReached, err
	case strings.Contains(review.Status.Error, "authenticator not initialized"):
		return IssuerNeverReached, nil
	case strings.Contains(review.Status.Error, "fetching keys"):
		return IssuerLost, nil
	}
	return IssuerReached, nil
}
