//go:build e2e

package rig

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// SuiteResult is how one of upstream's tests ended.
type SuiteResult struct {
	Name string
	// Took is zero for a test that passed in an earlier run.
	Took time.Duration
	// Problem is empty if it passed.
	Problem string
}

func (s SuiteResult) passed() bool { return s.Problem == "" }

// SuiteReport has a result for each test that ran.
type SuiteReport []SuiteResult

func (report SuiteReport) has(test SuiteResult) bool {
	return slices.ContainsFunc(report, func(result SuiteResult) bool { return result.Name == test.Name })
}

// Problems says why each test that did not pass failed or skipped itself.
func (report SuiteReport) Problems() (problems []string) {
	for _, result := range report {
		if !result.passed() {
			problems = append(problems, result.Name+": "+result.Problem)
		}
	}
	return problems
}

func (report SuiteReport) writeJUnit(path string) error {
	type testCase struct {
		Name    string  `xml:"name,attr"`
		Class   string  `xml:"classname,attr"`
		Seconds float64 `xml:"time,attr"`
		Failure string  `xml:"failure,omitempty"`
	}
	suite := struct {
		XMLName  xml.Name   `xml:"testsuite"`
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Cases    []testCase `xml:"testcase"`
	}{Name: "Kubernetes e2e suite", Tests: len(report), Failures: len(report.Problems())}
	for _, result := range report {
		suite.Cases = append(suite.Cases, testCase{result.Name, suite.Name, result.Took.Seconds(), result.Problem})
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte(xml.Header), text...), 0o644)
}

// passes is a file with a line for each test that has passed. Its name has a digest of
// the programs under test, so that no pass counts for another build.
type passes struct {
	file    *os.File
	earlier SuiteReport
}

func (r *Rig) openPasses(folder string) *passes {
	r.Helper()
	build := sha256.New()
	for _, path := range []string{programs.slipway, programs.slipway + "-node"} {
		program, err := os.ReadFile(path)
		r.NoError(err)
		build.Write(program)
	}
	r.NoError(os.MkdirAll(folder, 0o755))
	file, err := os.OpenFile(filepath.Join(folder, fmt.Sprintf("passed-%x.txt", build.Sum(nil)[:6])), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	r.NoError(err)
	r.Cleanup(func() { file.Close() })
	text, err := io.ReadAll(file)
	r.NoError(err)
	p := &passes{file: file}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(text)))) {
		p.earlier = append(p.earlier, SuiteResult{Name: strings.TrimSuffix(line, "\n")})
	}
	return p
}

func (p *passes) add(name string) error {
	_, err := p.file.WriteString(name + "\n")
	return err
}
