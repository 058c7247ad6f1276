package addon

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestARefusedSecretGetsAFittingHintAndIsNotQuoted(t *testing.T) {
	secret := &unstructured.Unstructured{Object: map[string]any{"kind": "Secret"}}
	for hint, answer := range map[string]error{
		"base64": apierrors.NewBadRequest("cannot decode hunter2"),
		"quota":  apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "login", errors.New("hunter2 is too short")),
	} {
		if got := withoutValues(secret, answer).Error(); !strings.Contains(got, hint) || strings.Contains(got, "hunter2") {
			t.Errorf("got %q, want a word of %s and none of the value", got, hint)
		}
	}
}
