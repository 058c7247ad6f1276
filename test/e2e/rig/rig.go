//go:build e2e

// Package rig drives Slipway as an operator would: it starts a lab, edits a
// cluster file, runs the built programs, and looks at the hosts and the API.
//
// A method fails the test when it cannot do its work. Those named Try return
// the failure instead, for use inside Eventually.
package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/test/fakes/awstest"
)

// cleanupTime is kept back from go test's timeout, whose panic runs no clean-up.
const cleanupTime = 30 * time.Second

const labFolder = "lab"

// Size says how many hosts of each kind a lab has.
type Size struct{ ControlPlanes, Workers, Spares int }

// Rig is one test's view of a lab, from a working folder with a cluster file.
type Rig struct {
	*testing.T
	*shared
	folder string
	env    []string
	// installed, unless empty, is the slipway to run in place of the built one.
	installed string
}

// shared is the same for all the cases on one lab.
type shared struct {
	ctx  context.Context
	root string
	lab  *lab.Lab
	// debian is the code name of the hosts' release, or empty for the machine's own.
	debian string
	pace   pace

	// passedOver has the stages that go test's -run has left out, and that no case has needed yet.
	passedOver []func(*testing.T)

	dumped sync.Once
	mu     sync.Mutex
	runs   []Result
}

// New returns a rig without a lab, whose folders last until the test ends.
func New(t *testing.T) *Rig {
	t.Helper()
	// Not t.TempDir, whose name can be too long for a socket's address.
	root, err := os.MkdirTemp("", "slipway-e2e-")
	if err != nil {
		t.Fatal(err)
	}
	ctx := interrupted
	if deadline, ok := t.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-cleanupTime))
		t.Cleanup(cancel)
	}
	r := &Rig{T: t, shared: &shared{ctx: ctx, root: root, pace: nativePace}}
	r.folder = r.newFolder("work")
	r.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.newFolder("home"), "SLIPWAY_CACHE=" + programs.cache}
	r.env = append(r.env, awstest.Env(r.newFolder("aws"))...)
	t.Cleanup(func() {
		// A lab that would not go down keeps the record that a second attempt needs.
		if _, err := os.Stat(filepath.Join(root, labFolder)); err != nil {
			r.NoError(os.RemoveAll(root))
		}
	})
	return r
}

// Up starts a lab of blank hosts, which lasts until the test ends. The working
// folder starts with the lab's cluster file.
func Up(t *testing.T, size Size) *Rig {
	t.Helper()
	return UpWith(t, "", size)
}

// UpWith is Up with hosts of the Debian release that has a code name.
func UpWith(t *testing.T, debian string, size Size) *Rig {
	t.Helper()
	r := New(t)
	r.debian = debian
	dir := filepath.Join(r.root, labFolder)
	t.Cleanup(func() {
		r.dumpIfFailed()
		r.run(context.Background(), nil, programs.slipway, "lab", "down", "--dir", dir).OK()
		r.NoError(os.RemoveAll(dir))
	})
	r.Local(programs.slipway, "lab", "up", "--dir", dir, "--kubernetes", Kubernetes, "--debian="+debian,
		fmt.Sprint("--control-planes=", size.ControlPlanes), fmt.Sprint("--workers=", size.Workers), fmt.Sprint("--spares=", size.Spares)).OK()
	var err error
	r.lab, err = lab.Open(dir)
	r.NoError(err)
	r.Save(r.LabFile())
	return r
}

// Case runs a subtest on the same lab. Later ones run even if it fails.
// One that is chosen with go test's -run first goes through the stages before it.
func (r *Rig) Case(name string, test func(*Rig)) bool {
	r.Helper()
	return r.Run(name, func(t *testing.T) {
		stages := r.passedOver
		r.passedOver = nil
		for _, stage := range stages {
			stage(t)
		}
		r.within(t, test)
	})
}

// Stage is a Case that the later ones build on: its failure ends the test.
func (r *Rig) Stage(name string, test func(*Rig)) {
	r.Helper()
	ran := false
	passed := r.Case(name, func(r *Rig) {
		ran = true
		test(r)
	})
	switch {
	case !passed:
		r.FailNow()
	case !ran:
		r.passedOver = append(r.passedOver, func(t *testing.T) {
			t.Log("first the stage:", name)
			r.within(t, test)
		})
	}
}

// within gives test a rig that reports to a subtest.
func (r *Rig) within(t *testing.T, test func(*Rig)) {
	sub := *r
	sub.T = t
	defer sub.dumpIfFailed()
	test(&sub)
}

// Elsewhere returns a rig in a copy of the working folder, so that its edits
// do not reach other cases.
func (r *Rig) Elsewhere() *Rig {
	r.Helper()
	other := *r
	other.folder = r.newFolder("work")
	r.NoError(os.CopyFS(other.folder, os.DirFS(r.folder)))
	return &other
}

// WithEnv returns a rig whose programs also get the given NAME=VALUE pairs.
// They get nothing of the test's own environment but PATH.
func (r *Rig) WithEnv(pairs ...string) *Rig {
	other := *r
	other.env = slices.Concat(r.env, pairs)
	return &other
}

// WithProgram returns a rig whose Slipway and Apply run another copy of slipway.
func (r *Rig) WithProgram(path string) *Rig {
	other := *r
	other.installed = path
	return &other
}

// Released returns a rig that runs the last release of Slipway.
func (r *Rig) Released() *Rig {
	return r.WithProgram(filepath.Join(programs.cache, "released", "slipway"))
}

// Path returns the path of a file in the working folder.
func (r *Rig) Path(name string) string { return filepath.Join(r.folder, name) }

// WriteFile puts a file in the working folder.
func (r *Rig) WriteFile(name, content string) {
	r.Helper()
	r.NoError(os.MkdirAll(filepath.Dir(r.Path(name)), 0o700))
	r.NoError(os.WriteFile(r.Path(name), []byte(content), 0o600))
}

// WriteJSON puts a value in the working folder.
func (r *Rig) WriteJSON(name string, value any) {
	r.Helper()
	text, err := json.Marshal(value)
	r.NoError(err)
	r.WriteFile(name, string(text))
}

func (r *Rig) newFolder(purpose string) string {
	r.Helper()
	dir, err := os.MkdirTemp(r.root, purpose+"-")
	r.NoError(err)
	return dir
}
