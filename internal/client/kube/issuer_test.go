package kube

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestProbeIssuer(t *testing.T) {
	const issuer = "https://login.example.com"
	claims := "." + base64.RawURLEncoding.EncodeToString([]byte(`{"aud":["a"],"exp":4102444800,"iss":"`+issuer+`"}`)) + "."
	for complaint, want := range map[string]IssuerState{
		"[invalid bearer token, oidc: authenticator not initialized]":                                                 IssuerNeverReached,
		"[invalid bearer token, oidc: verify token: failed to verify signature: fetching keys oidc: get keys failed]": IssuerLost,
		"[invalid bearer token, oidc: verify token: failed to verify signature: failed to verify id token signature]": IssuerReached,
		"invalid bearer token": IssuerReached,
	} {
		client := serve(t, func(req *http.Request) (int, string) {
			if body, _ := io.ReadAll(req.Body); !strings.Contains(string(body), claims) {
				t.Errorf("the token is not in the issuer's name: %s", body)
			}
			return http.StatusCreated, fmt.Sprintf(`{"status": {"error": %q}}`, complaint)
		})
		if got, err := client.ProbeIssuer(t.Context(), issuer, []string{"a"}); got != want || err != nil {
			t.Errorf("%s: got %v, %v", complaint, got, err)
		}
	}
}
