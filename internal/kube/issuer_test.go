package kube

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestLacksIssuer(t *testing.T) {
	const issuer = "https://login.example.com"
	claims := "." + base64.RawURLEncoding.EncodeToString([]byte(`{"iss":"`+issuer+`"}`)) + "."
	for complaint, want := range map[string]bool{
		"[invalid bearer token, oidc: authenticator not initialized]":     true,
		"[invalid bearer token, oidc: verify token: oidc: malformed jwt]": false,
		"invalid bearer token": false,
	} {
		client := serve(t, func(req *http.Request) (int, string) {
			if body, _ := io.ReadAll(req.Body); !strings.Contains(string(body), claims) {
				t.Errorf("the token is not in the issuer's name: %s", body)
			}
			return http.StatusCreated, fmt.Sprintf(`{"status": {"error": %q}}`, complaint)
		})
		if got, err := client.LacksIssuer(t.Context(), issuer); got != want || err != nil {
			t.Errorf("%s: got %v, %v", complaint, got, err)
		}
	}
}
