package planner

import (
	"strings"
	"testing"
)

func TestTheDiffOfAnObjectHidesWhatLooksSecret(t *testing.T) {
	diff := diffObjects([]byte(`{"env": [{"name": "A"}, {"name": "PROXY", "value": "http://me:hunter2@proxy"}, {"name": "API_TOKEN", "value": "hunter2"}]}`), []byte(`{"env": [{"name": "A"}]}`))
	if strings.Contains(diff, "hunter2") || !strings.Contains(diff, "(secret)@proxy") || !strings.Contains(diff, "API_TOKEN") {
		t.Errorf("got\n%s", diff)
	}
}
