package remote

import (
	"io"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func (w *workstation) run(t *testing.T, target clusterfile.SSH, command, input string) (status int, stdout string) {
	t.Helper()
	session, err := w.Open(t.Context(), target)
	must(t, err)
	var out strings.Builder
	status, err = session.Run(t.Context(), command, strings.NewReader(input), &out, io.Discard)
	must(t, err)
	return status, out.String()
}

func TestSessionPassesInputOutputAndStatus(t *testing.T) {
	bothWays(t, func(t *testing.T, w *workstation, _ *host, target clusterfile.SSH) {
		if status, out := w.run(t, target, "cat", "some input"); status != 0 || !strings.HasSuffix(out, "some input") {
			t.Errorf("cat ended with %d and printed %q", status, out)
		}
		if status, _ := w.run(t, target, "exit 42", "unread"); status != 42 {
			t.Errorf("the status is %d", status)
		}
	})
}

func TestSessionReportsACutConnection(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)
	session, err := w.Open(t.Context(), h.target)
	must(t, err)
	input, typing := io.Pipe()
	defer typing.Close()
	cutOnOutput := writerFunc(func(p []byte) (int, error) {
		h.cut()
		return len(p), nil
	})
	_, err = session.Run(t.Context(), "cat", input, cutOnOutput, io.Discard)
	mentions(t, err, h.address, "the connection was lost")
}
