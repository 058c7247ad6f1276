package logs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestALogExcerptKeepsTheFatalLine(t *testing.T) {
	r := hosttest.NewDir(t)
	read := func(lines ...string) []string {
		var log strings.Builder
		for _, line := range lines {
			fmt.Fprintf(&log, "2030-01-01T00:00:00Z stderr F %s\n", line)
		}
		r.ByHand("log", log.String())
		return hosttest.Must(ContainerExcerpt(r.Path("log")))
	}
	usage := slices.Repeat([]string{"  --flag  what it does"}, 100)
	for _, c := range []struct{ log, want []string }{
		{[]string{"one", "", "two words"}, []string{"one", "two words"}},
		{usage, usage[:shownLines]},
		{append([]string{"Error: unknown flag: --typo"}, usage...), append([]string{"Error: unknown flag: --typo", "..."}, usage[:shownLines]...)},
		{append(slices.Repeat(usage, 100), "panic: last"), append(slices.Clone(usage[:shownLines-1]), "panic: last")},
	} {
		if got := read(c.log...); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if got := read("x" + strings.Repeat("é", 1000))[0]; len(got) > 603 || !utf8.ValidString(got) {
		t.Errorf("a long line became %q", got)
	}
}
