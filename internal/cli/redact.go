package cli

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
)

// redactor hides the cluster file's secrets in text that comes from hosts: a
// component's log may quote its environment or a line of its files.
type redactor struct{ *strings.Replacer }

// shortestSecret keeps lines such as "}" of a secret file from blanking out
// unrelated text.
const shortestSecret = 4

func newRedactor(c *clusterfile.Cluster) redactor { return redactorFor(c.SecretValues()) }

func redactorFor(values []string) redactor {
	var secrets []string
	for _, value := range values {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				secrets = append(secrets, spellings(line)...)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "(secret)")
	}
	return redactor{strings.NewReplacer(pairs...)}
}

// spellings has a secret as it is, as a log escapes it, and as the end of a line that was clipped.
func spellings(secret string) []string {
	encoded, _ := json.Marshal(secret) // text always encodes
	var all []string
	for _, quoted := range slices.Compact([]string{`"` + secret + `"`, strconv.Quote(secret), string(encoded)}) {
		whole := quoted[1 : len(quoted)-1]
		all = append(all, whole)
		for n := shortestSecret; n < min(len(whole), agentapi.LogLineLimit+1); n++ {
			all = append(all, whole[:n]+"...")
		}
	}
	return all
}

func (r redactor) events(next event.Sink) event.Sink {
	return func(e event.Event) {
		if e.Kind == event.Waiting || e.Kind == event.Failed {
			e.Message = r.Replace(e.Message)
		}
		next(e)
	}
}

type redactedError struct {
	error
	text    string
	secrets redactor
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.error }

func (r redactor) error(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{err, r.Replace(err.Error()), r}
}
