package lab

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// debianSuite returns the code name in the text of /etc/os-release.
func debianSuite(osRelease string) (string, error) {
	fields := map[string]string{}
	for line := range strings.Lines(osRelease) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[key] = strings.Trim(value, `"'`)
	}
	if fields["ID"] != "debian" || fields["VERSION_CODENAME"] == "" {
		return "", fmt.Errorf("the lab builds its hosts from the machine's own packages and needs a Debian release, not %q", fields["PRETTY_NAME"])
	}
	return fields["VERSION_CODENAME"], nil
}

// debianSources returns those of the machine's apt sources that Debian
// publishes for the suite, in the format of sources.list.
func debianSources(ctx context.Context, suite string) (string, error) {
	out, err := exec.CommandContext(ctx, "apt-get", "indextargets", "--format", "$(CODENAME) deb $(REPO_URI) $(RELEASE) main",
		"Created-By: Packages", "Origin: Debian", "Component: main").Output()
	if err != nil {
		return "", fmt.Errorf("apt-get indextargets: %w", err)
	}
	return selectSources(string(out), suite)
}

// selectSources picks from lines that each hold a code name and a source.
func selectSources(targets, suite string) (string, error) {
	var sources []string
	for line := range strings.Lines(targets) {
		codename, source, _ := strings.Cut(line, " ")
		if strings.HasPrefix(codename, suite) && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	if len(sources) == 0 {
		return "", errors.New("apt knows no source of Debian " + suite + "; run: apt-get update")
	}
	return strings.Join(sources, ""), nil
}

// aptOptions returns the machine's settings for reaching its sources, in the format of apt.conf.
func aptOptions(ctx context.Context) ([]byte, error) {
	out, err := exec.CommandContext(ctx, "apt-config", "dump", "--no-empty",
		"Acquire::http", "Acquire::https", "Acquire::Retries", "Acquire::Check-Date", "Acquire::Check-Valid-Until").Output()
	if err != nil {
		return nil, fmt.Errorf("apt-config dump: %w", err)
	}
	return out, nil
}
