package redact

import (
	"slices"
	"sort"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// clipped ends a line of a log that was too long, perhaps in the middle of a secret.
const clipped = "..."

// A matcher has sorted texts, by their first shortestSecret bytes. A strings.Replacer would need an entry for each place where
// each text may be clipped, which takes seconds and hundreds of megabytes when thousands of hosts have secrets of their own.
type matcher map[string][]string

func newMatcher(texts []string) matcher {
	slices.Sort(texts)
	m := matcher{}
	for _, text := range slices.Compact(texts) {
		m[text[:shortestSecret]] = append(m[text[:shortestSecret]], text)
	}
	return m
}

func (m matcher) mask(text string) string {
	var masked strings.Builder
	done := 0
	for at := 0; at+shortestSecret <= len(text); {
		n := m.longest(text[at:])
		if n == 0 {
			at++
			continue
		}
		masked.WriteString(text[done:at])
		masked.WriteString(Mask)
		at += n
		done = at
	}
	if done == 0 {
		return text
	}
	return masked.String() + text[done:]
}

// longest returns the length of the longest secret, clipped secret or mask that text begins with, or 0.
// The longest counts, so that a secret that begins with another is masked whole.
func (m matcher) longest(text string) (length int) {
	if strings.HasPrefix(text, Mask) {
		length = len(Mask)
	}
	// At each turn, the candidates are those that begin with text[:n].
	candidates := m[text[:shortestSecret]]
	for n := shortestSecret; len(candidates) > 0; n++ {
		if len(candidates[0]) == n {
			length, candidates = max(length, n), candidates[1:]
		}
		if len(candidates) == 0 || n == len(text) {
			break
		}
		if n <= agentapi.LogLineLimit && strings.HasPrefix(text[n:], clipped) {
			length = max(length, n+len(clipped))
		}
		from := sort.Search(len(candidates), func(i int) bool { return candidates[i][n] >= text[n] })
		to := sort.Search(len(candidates), func(i int) bool { return candidates[i][n] > text[n] })
		candidates = candidates[from:to]
	}
	return length
}
