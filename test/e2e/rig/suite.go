//go:build e2e

package rig

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Suite is a choice of Kubernetes' own end-to-end tests.
type Suite struct {
	// Focus matches the names of the tests to run. Skip, unless empty, matches those to leave out.
	Focus, Skip string
	// Processes run tests side by side. Serial tests run alone.
	Processes int
	// Folder gets the JUnit report and the suite's output. It also keeps which tests have
	// passed with this build of Slipway, and a later run goes on with the others.
	Folder string
}

// batchSize bounds what a run that is cut short loses, since the suite reports only at its end.
// Smaller batches cost time, as each waits for its slowest test.
const batchSize = 150

// The suite's files on the host that runs it.
const (
	ginkgoPath  = Scratch + "/ginkgo"
	suitePath   = Scratch + "/e2e.test"
	kubectlPath = Scratch + "/kubectl"
	reportPath  = Scratch + "/report.json"
)

// RunUpstream runs the suite on the first control-plane host.
func (r *Rig) RunUpstream(s Suite) SuiteReport {
	r.Helper()
	for _, h := range r.Hosts() {
		h.ImportImages("upstream-tests.tar")
	}
	runner := r.ControlPlanes()[0]
	runner.putProgram(ginkgoPath, filepath.Join(programs.cache, "tools", "ginkgo"))
	runner.putProgram(suitePath, filepath.Join(programs.cache, "tools", "e2e.test"))
	runner.putProgram(kubectlPath, programs.kubectl)

	passes := r.openPasses(s.Folder)
	output, err := os.Create(filepath.Join(s.Folder, "output.log"))
	r.NoError(err)
	defer output.Close()

	listing := []string{"--dry-run", "--focus=" + s.Focus}
	if s.Skip != "" {
		listing = append(listing, "--skip="+s.Skip)
	}
	due := slices.DeleteFunc(runner.ginkgo(output, listing...), passes.earlier.has)
	r.Logf("%d tests have passed before. The output of the other %d goes to %s", len(passes.earlier), len(due), output.Name())

	results := passes.earlier
	for batch := range slices.Chunk(due, batchSize) {
		flags := []string{fmt.Sprint("--procs=", s.Processes)}
		for _, test := range batch {
			flags = append(flags, "--focus="+regexp.QuoteMeta(test.Name)+"$")
		}
		for _, result := range runner.ginkgo(output, flags...) {
			if results = append(results, result); result.passed() {
				r.NoError(passes.add(result.Name))
			}
		}
		r.NoError(results.writeJUnit(filepath.Join(s.Folder, "junit.xml")))
	}
	return results
}

// ginkgo runs the suite once, and returns its report.
func (h Host) ginkgo(output io.Writer, flags ...string) SuiteReport {
	r := h.rig
	r.Helper()
	h.Run("rm", "-f", reportPath)
	args := slices.Concat(
		[]string{ginkgoPath, "--timeout=2h", "--no-color", "--silence-skips", "--output-dir=" + Scratch, "--json-report=" + path.Base(reportPath)},
		flags,
		[]string{suitePath, "--", "--provider=skeleton", "--kubeconfig=/etc/kubernetes/admin.conf", "--kubectl-path=" + kubectlPath},
	)
	code, err := r.lab.Exec(r.ctx, h.Name, args, nil, output, output)
	r.NoError(err)
	if !h.Exists(reportPath) {
		r.Fatalf("the suite ended with code %d, and left no report", code)
	}
	return r.readReport(h.Read(reportPath))
}

// readReport returns the tests that began, and any set-up of the suite that failed.
func (r *Rig) readReport(text string) (results SuiteReport) {
	r.Helper()
	type spec struct {
		ContainerHierarchyTexts           []string
		LeafNodeType, LeafNodeText, State string
		RunTime                           time.Duration
		Failure                           struct{ Message string }
	}
	for _, s := range Decode[[]struct{ SpecReports []spec }](r, text)[0].SpecReports {
		result := SuiteResult{Name: strings.Join(append(s.ContainerHierarchyTexts, s.LeafNodeText), " "), Took: s.RunTime}
		// A test that skips itself gives a reason, and one that was not chosen does not.
		notChosen, setUpWell := s.State == "skipped" && s.Failure.Message == "", s.State == "passed" && s.LeafNodeType != "It"
		if notChosen || setUpWell {
			continue
		}
		if s.State != "passed" {
			result.Problem = s.State + ": " + s.Failure.Message
		}
		results = append(results, result)
	}
	return results
}
