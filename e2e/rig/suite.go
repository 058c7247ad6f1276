//go:build e2e

package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// A Suite is a choice of Kubernetes' own end-to-end tests.
type Suite struct {
	// Focus matches the names of the tests to run. Skip, unless empty, matches those to leave out.
	Focus, Skip string
	// Processes run tests side by side. Serial tests run alone, at the end.
	Processes int
	// Folder gets the JUnit report and the suite's output. It also keeps which tests have
	// passed with this build of Slipway, and a later run goes on with the others.
	Folder string
}

// RunUpstream runs the suite on the first control-plane host.
func (r *Rig) RunUpstream(s Suite) SuiteReport {
	r.Helper()
	for _, h := range r.Hosts() {
		h.ImportImages("upstream-tests.tar")
	}
	const ginkgo, suite, kubectl, report = Scratch + "/ginkgo", Scratch + "/e2e.test", Scratch + "/kubectl", "report.json"
	runner := r.ControlPlanes()[0]
	runner.putProgram(ginkgo, filepath.Join(programs.cache, "tools", "ginkgo"))
	runner.putProgram(suite, filepath.Join(programs.cache, "tools", "e2e.test"))
	runner.putProgram(kubectl, programs.kubectl)

	passes := r.openPasses(s.Folder)
	results := passes.earlier
	progress := httptest.NewServer(r.progressReceiver(passes))
	defer progress.Close()
	r.Forward(runner, progress.Listener.Addr().String())

	args := []string{ginkgo, fmt.Sprint("--procs=", s.Processes), "--timeout=4h", "--no-color", "--silence-skips",
		"--output-dir=" + Scratch, "--json-report=" + report, "--focus=" + s.Focus}
	if s.Skip != "" {
		args = append(args, "--skip="+s.Skip)
	}
	for _, passed := range results {
		args = append(args, "--skip="+regexp.QuoteMeta(passed.Name)+"$")
	}
	args = append(args, suite, "--", "--provider=skeleton", "--kubeconfig=/etc/kubernetes/admin.conf", "--kubectl-path="+kubectl, "--progress-report-url="+progress.URL)
	output, err := os.Create(filepath.Join(s.Folder, "output.log"))
	r.NoError(err)
	defer output.Close()
	r.Logf("%d tests have passed before. The others' output goes to %s", len(results), output.Name())
	code, err := r.lab.Exec(r.ctx, runner.Name, args, nil, output, output)
	r.NoError(err)
	if !runner.Exists(Scratch + "/" + report) {
		r.Fatalf("the suite ended with code %d, and left no report", code)
	}

	for _, result := range r.readReport(runner.Read(Scratch + "/" + report)) {
		if results = append(results, result); result.passed() {
			r.NoError(passes.add(result.Name))
		}
	}
	r.NoError(results.writeJUnit(filepath.Join(s.Folder, "junit.xml")))
	return results
}

// progressReceiver notes each pass as the suite announces it, since a run that is cut short leaves no report.
func (r *Rig) progressReceiver(passes *passes) http.HandlerFunc {
	return func(_ http.ResponseWriter, request *http.Request) {
		var update struct{ Msg string }
		if json.NewDecoder(request.Body).Decode(&update) != nil {
			return // the final report has it too
		}
		if name, passed := strings.CutPrefix(update.Msg, "PASSED "); passed {
			if err := passes.add(name); err != nil {
				r.Error(err)
			}
		}
	}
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
