package ui

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

var liveCursorUp = regexp.MustCompile(`^\r\x1b\[(\d*)A`)

// liveScreen plays a terminal. It fails the test on a line that would wrap, a
// move above the window, or any sequence but those for moving, erasing and colour.
type liveScreen struct {
	t             *testing.T
	width, height int

	mu     sync.Mutex
	lines  []string
	writes int
}

func (s *liveScreen) size() (int, int) { return s.width, s.height }

func (s *liveScreen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
	text := string(p)
	if m := liveCursorUp.FindStringSubmatch(text); m != nil {
		up, _ := strconv.Atoi(cmp.Or(m[1], "1"))
		if up >= s.height {
			s.t.Errorf("moved up %d rows in a window of %d", up, s.height)
		}
		s.lines, text = s.lines[:len(s.lines)-up], text[len(m[0]):]
	}
	lines := strings.Split(text, "\x1b[K\r\n")
	if last := lines[len(lines)-1]; last != "\x1b[J" {
		s.t.Errorf("a frame ends with %q", last)
	}
	for _, line := range lines[:len(lines)-1] {
		bare := liveColors.ReplaceAllString(line, "")
		if ansi.StringWidth(bare) >= s.width || strings.ContainsFunc(bare, unicode.IsControl) {
			s.t.Errorf("in %d columns: %q", s.width, line)
		}
		s.lines = append(s.lines, line)
	}
	return len(p), nil
}

var liveColors = regexp.MustCompile(`\x1b\[\d*m`)

func (s *liveScreen) show(title string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("-- %s\n%s\n", title, strings.ReplaceAll(strings.Join(s.lines, "\n"), "\x1b", "␛"))
}

// playLive returns the screen early in the story, and after Close.
func playLive(t *testing.T, width, height int, color bool) (screens string) {
	synctest.Test(t, func(t *testing.T) {
		screen := &liveScreen{t: t, width: width, height: height}
		p := NewLive(screen, screen.size, color)
		for _, e := range progressStory() {
			time.Sleep(time.Until(e.Time))
			synctest.Wait()
			if e.Bytes == 100<<20 {
				screens = screen.show("running")
			}
			p.Event(e)
		}
		time.Sleep(time.Second)
		p.Close()
		p.Close()
		p.Event(event.Event{Kind: event.Notice, Message: "too late"})
		screens += screen.show("closed")
	})
	return screens
}

func TestLiveProgress(t *testing.T) {
	progressGolden(t, "live.txt", playLive(t, 80, 24, false))
	progressGolden(t, "live-color.txt", playLive(t, 100, 24, true))
	progressGolden(t, "live-small.txt", playLive(t, 50, 3, false))
}

func TestLiveProgressFitsAnyWindow(t *testing.T) {
	for _, width := range []int{1, 2, 3, 8, 13, 21, 34, 71, 200} {
		for _, height := range []int{1, 2, 4} {
			playLive(t, width, height, true)
		}
	}
}

func TestLiveProgressWritesOnlyFrames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		screen := &liveScreen{t: t, width: 80, height: 24}
		p := NewLive(screen, screen.size, false)
		defer p.Close()
		time.Sleep(time.Minute)
		synctest.Wait()
		for n := range int64(1000) {
			p.Event(event.Event{Time: time.Now(), Kind: event.Progress, Step: 1, Bytes: n, Total: 1000})
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if screen.writes != 10 {
			t.Errorf("an idle minute and a busy second took %d writes", screen.writes)
		}
	})
}
