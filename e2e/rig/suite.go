//go:build e2e

package rig

import (
	"os"
	"path/filepath"
	"strings"
)

// SuiteReport names the tests of upstream's suite that ran.
type SuiteReport struct{ Passed, Failed []string }

// suiteProcesses is as many as two cores bear beside the cluster.
const suiteProcesses = "4"

// RunUpstream runs those of Kubernetes' end-to-end tests whose names match focus, and do not match
// skip unless that is empty. They run on the first control-plane host, and need the image agnhost alone.
func (r *Rig) RunUpstream(focus, skip string) SuiteReport {
	r.Helper()
	for _, h := range r.Hosts() {
		h.importImage(filepath.Join(programs.cache, "images", "agnhost.tar"))
	}
	const ginkgo, suite, kubectl, report = Scratch + "/ginkgo", Scratch + "/e2e.test", Scratch + "/kubectl", "report.json"
	runner := r.ControlPlanes()[0]
	runner.putProgram(ginkgo, filepath.Join(programs.cache, "tools", "ginkgo"))
	runner.putProgram(suite, filepath.Join(programs.cache, "tools", "e2e.test"))
	runner.putProgram(kubectl, programs.kubectl)
	args := []string{ginkgo, "--procs=" + suiteProcesses, "--timeout=2h", "--no-color", "--output-dir=" + Scratch, "--json-report=" + report, "--focus=" + focus}
	if skip != "" {
		args = append(args, "--skip="+skip)
	}
	run := runner.Try(append(args, suite, "--", "--provider=skeleton", "--kubeconfig=/etc/kubernetes/admin.conf", "--kubectl-path="+kubectl)...)
	if !runner.Exists(Scratch + "/" + report) {
		r.Fatalf("the suite left no report: %v", run.Err())
	}
	type spec struct {
		ContainerHierarchyTexts    []string
		LeafNodeType, LeafNodeText string
		State                      string
		Failure                    struct{ Message string }
	}
	var found SuiteReport
	for _, s := range Decode[[]struct{ SpecReports []spec }](r, runner.Read(Scratch+"/"+report))[0].SpecReports {
		switch name := strings.Join(append(s.ContainerHierarchyTexts, s.LeafNodeText), " "); {
		case s.State != "passed" && s.State != "skipped":
			found.Failed = append(found.Failed, name+": "+s.Failure.Message)
		case s.State == "passed" && s.LeafNodeType == "It":
			found.Passed = append(found.Passed, name)
		}
	}
	return found
}

// putProgram copies one of this machine's programs to the host.
func (h Host) putProgram(file, program string) {
	h.rig.Helper()
	local, err := os.Open(program)
	h.rig.NoError(err)
	defer local.Close()
	h.put(file, local)
	h.Run("chmod", "755", file)
}
