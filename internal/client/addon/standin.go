package addon

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// standIn makes a value to render a chart with in place of a secret. It is never shown.
type standIn func(secret string) string

// unlike returns a stand-in that differs from a secret in every character, and in length.
func unlike(secret string) string {
	other := strings.Map(func(r rune) rune {
		if next := successor(r); next != r {
			return next
		}
		return 'x'
	}, secret)
	if other == "" {
		return "x"
	}
	return other + other[len(other)-1:]
}

// lookalike returns a stand-in with the secret's length and punctuation, for a chart that checks or splits it.
func lookalike(secret string) string {
	if other := strings.Map(successor, secret); other != secret {
		return other
	}
	return unlike(secret)
}

// successor returns the next digit or letter, and any other character as it is.
func successor(r rune) rune {
	for _, alphabet := range []struct{ first, last rune }{{'0', '9'}, {'a', 'z'}, {'A', 'Z'}} {
		switch {
		case r == alphabet.last:
			return alphabet.first
		case r >= alphabet.first && r < alphabet.last:
			return r + 1
		}
	}
	return r
}

// withStandIns returns a copy of a chart's values, with the secrets at the keys replaced.
func withStandIns(values common.Values, keys []string, other standIn) (common.Values, error) {
	var copied common.Values
	if err := json.Unmarshal(yamltree.ToJSON(values), &copied); err != nil {
		return nil, err
	}
	for _, key := range keys {
		path := strings.Split(key, ".")
		value, found, _ := unstructured.NestedFieldNoCopy(values, path...) // a key below a scalar is not there
		if !found || value == nil {
			continue
		}
		secret, _ := value.(string) // helm itself may have been given a number
		if err := unstructured.SetNestedField(copied, other(secret), path...); err != nil {
			return nil, err
		}
	}
	return copied, nil
}

var word = regexp.MustCompile(`\S+`)

// withoutOwnWords masks the words of a chart's error that rendering with stand-ins does not produce too, since those may
// come from a secret. The error with stand-ins may be nil.
func withoutOwnWords(err, withStandIns error) error {
	if withStandIns == nil {
		return concealedError{err, "the chart fails on one of its secretValues, with an error that may show it"}
	}
	public := strings.Fields(withStandIns.Error())
	return concealedError{err, word.ReplaceAllStringFunc(err.Error(), func(word string) string {
		if slices.Contains(public, word) {
			return word
		}
		return hidden
	})}
}
