package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
)

// LacksIssuer says that this API server has not reached an OpenID Connect issuer since it started, and so takes none
// of its tokens. No health check or metric tells that, but the review of an unsigned token in the issuer's name does.
func (c *Client) LacksIssuer(ctx context.Context, issuer string) (bool, error) {
	claims, _ := json.Marshal(map[string]string{"iss": issuer}) // text always encodes
	encode := base64.RawURLEncoding.EncodeToString
	token := encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
	body, _ := json.Marshal(authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}) // the API's types always encode
	review, err := fetch[authenticationv1.TokenReview](ctx,
		c.rest.Post().AbsPath("/apis/authentication.k8s.io/v1/tokenreviews").SetHeader("Content-Type", "application/json").Body(body))
	return err == nil && strings.Contains(review.Status.Error, "authenticator not initialized"), err
}
