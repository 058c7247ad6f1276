package sim

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to play")
	seeds     = flag.Uint64("seeds", 1000, "how many seeds TestStories plays")
	failures  = flag.Int64("failures", 1, "how many broken stories to tell before giving up")
)

func TestStories(t *testing.T) { play(t, *firstSeed, *seeds) }

func play(t *testing.T, first, count uint64) {
	t.Helper()
	// Stories make much garbage and keep little.
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	renderings := NewRenderings(min(int(count)*2, 15_000))
	var taken atomic.Uint64
	var failed atomic.Int64
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for n := taken.Add(1); n <= count && failed.Load() < *failures; n = taken.Add(1) {
				seed := first + n - 1
				if story, err := Play(seed, renderings); err != nil {
					failed.Add(1)
					t.Errorf("%s\nseed %d breaks a promise: %v\nTo repeat it: go test ./test/sim -run 'TestStories$' -seed %[2]d -seeds 1", story(), seed, err)
				}
			}
		})
	}
	group.Wait()
}

func TestASeedAlwaysTellsTheSameStory(t *testing.T) {
	var shared Renderings
	for seed := range uint64(5) {
		first, _ := Play(seed, new(Renderings))
		second, _ := Play(seed, &shared)
		if first() != second() || first() == "" {
			t.Errorf("seed %d told\n%s\nand then\n%s", seed, first(), second())
		}
	}
}

func TestStoriesNoticeAGateWithoutItsQuorumCheck(t *testing.T) {
	expectBroken(t, ErrQuorum, "gate/quorum.go", "judgeQuorum", "return step, nil")
}

func TestStoriesNoticeARotationThatWaitsForNoProcess(t *testing.T) {
	expectBroken(t, ErrTrust, "op/rotate/stages.go", "reloading", "return nil")
}

// expectBroken plays the stories with a planner in which one function has another body.
func expectBroken(t *testing.T, promise error, file, function, body string) {
	t.Helper()
	original := must(filepath.Abs("../../internal/plan/" + file))
	source := must(os.ReadFile(original))
	signature := regexp.MustCompile(`(?m)^func ` + function + `\(.*\{$`)
	if !signature.Match(source) {
		t.Fatalf("%s has no %s to take out", original, function)
	}
	mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	for path, content := range map[string][]byte{
		mutant:  signature.ReplaceAll(source, []byte("$0 "+body)),
		overlay: must(json.Marshal(object{"Replace": object{original: mutant}})),
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "TestStories$", ".").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "breaks a promise: "+promise.Error()) {
		t.Errorf("the stories did not miss %s: %v\n%s", function, err, out)
	}
}
