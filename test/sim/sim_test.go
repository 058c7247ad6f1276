package sim

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const defaultSeeds = 1000

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to play")
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds TestStories plays")
	failures  = flag.Int64("failures", 1, "how many broken stories to tell before giving up")
	onlyTheme = flag.String("theme", "", "skip the seeds whose stories have none of these themes, with commas between them")
)

// carriedOut has what each default seed has carried out, so that no other test need play it again.
var carriedOut sync.Map

func TestStories(t *testing.T) { play(t, *firstSeed, *seeds) }

// These seeds come to races and pairs of faults that the first thousand do not. A change to the stories gives them others.
func TestRareStories(t *testing.T) {
	for _, seed := range []uint64{96, 8969, 20171, 30520, 39197, 41658, 62097, 82797, 87341, 90599, 94071} {
		play(t, seed, 1)
	}
}

func play(t *testing.T, first, count uint64) {
	t.Helper()
	// Stories make much garbage, and keep little but renderings. More of those would cost the collector more time than they save.
	defer debug.SetGCPercent(debug.SetGCPercent(600))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(4 << 30))
	renderings := NewRenderings(6000)
	var taken atomic.Uint64
	var failed atomic.Int64
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for n := taken.Add(1); n <= count && failed.Load() < *failures; n = taken.Add(1) {
				seed := first + n - 1
				if *onlyTheme != "" && !slices.Contains(strings.Split(*onlyTheme, ","), themeOf(seed).name) {
					continue
				}
				story, err := Play(seed, renderings)
				if seed <= defaultSeeds {
					carriedOut.Store(seed, story.CarriedOut)
				}
				if err != nil {
					failed.Add(1)
					t.Errorf("%s\nseed %d breaks a promise: %v\nTo repeat it: go test ./test/sim -run 'TestStories$' -seed %[2]d -seeds 1", story.Text(), seed, err)
				}
			}
		})
	}
	group.Wait()
}

// A case in the model proves nothing if no story comes to it.
func TestTheDefaultSeedsCarryOutEveryActionAndCondition(t *testing.T) {
	missing := map[string]bool{}
	predicts := regexp.MustCompile(`(?m)^func \((?:\w+ )?(\w+)\) Predict\(`)
	for _, path := range must(filepath.Glob("../../internal/plan/action/*.go")) {
		for _, match := range predicts.FindAllSubmatch(must(os.ReadFile(path)), -1) {
			missing[string(match[1])] = true
		}
	}
	if len(missing) < 70 {
		t.Fatalf("only %d were found", len(missing))
	}
	renderings := NewRenderings(2 * defaultSeeds)
	for seed := uint64(1); seed <= defaultSeeds && len(missing) > 0; seed++ {
		types, played := carriedOut.Load(seed)
		if !played {
			story, _ := Play(seed, renderings) // TestStories tells of a promise that is broken.
			types = story.CarriedOut
		}
		for done := range types.(map[reflect.Type]bool) {
			if done != nil {
				delete(missing, done.Name())
			}
		}
	}
	if len(missing) > 0 {
		t.Errorf("no story carries out %v", slices.Sorted(maps.Keys(missing)))
	}
}

func TestASeedAlwaysTellsTheSameStory(t *testing.T) {
	var shared Renderings
	for seed := range uint64(len(themes)) {
		first, _ := Play(seed, new(Renderings))
		second, _ := Play(seed, &shared)
		if first.Text() != second.Text() || first.Text() == "" {
			t.Errorf("seed %d told\n%s\nand then\n%s", seed, first.Text(), second.Text())
		}
	}
}

func TestStoriesNoticeAGateWithoutItsQuorumCheck(t *testing.T) {
	expectBroken(t, ErrQuorum, "gate/judge.go", "judgeQuorum", "return step, nil")
}

func TestStoriesNoticeARotationThatWaitsForNoProcess(t *testing.T) {
	expectBroken(t, ErrTrust, "op/rotate/stages.go", "reloading", "return nil")
}

func TestStoriesNoticeAReplacementThatNothingHoldsBack(t *testing.T) {
	expectBroken(t, ErrReplacement, "op/pool/replace.go", `\(j judge\) obstacle`, `return ""`)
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
	// The first stories to fail may break another promise.
	stories := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "TestStories$", ".", "-failures", "10")
	out, err := stories.CombinedOutput()
	if err == nil || !strings.Contains(string(out), "breaks a promise: "+promise.Error()) {
		t.Errorf("the stories did not miss %s: %v\n%s", function, err, out)
	}
}
