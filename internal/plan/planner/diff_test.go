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

func TestTheDiffOfAnObjectHidesEveryLineOfASecret(t *testing.T) {
	for name, value := range map[string]string{
		"block":  `-----BEGIN KEY-----\nhunter2\n\nhunter2\n`,
		"folded": strings.Repeat("hunter2 ", 30) + "end",
	} {
		live := `{"env": [{"name": "A"}, {"name": "TLS_KEY", "value": "` + value + `"}, {"name": "B", "value": "shown"}]}`
		diff := diffObjects([]byte(live), []byte(`{"env": [{"name": "A"}]}`))
		if strings.Contains(diff, "hunter2") || !strings.Contains(diff, "value: shown") {
			t.Errorf("%s: got\n%s", name, diff)
		}
	}
}
