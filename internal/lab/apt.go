package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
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
		return "", fmt.Errorf("the lab builds its hosts from the machine's own packages and needs a Debian release, not %q",
			fields["PRETTY_NAME"])
	}
	return fields["VERSION_CODENAME"], nil
}

// machineSuite returns the code name of the machine's own Debian release.
func machineSuite() (string, error) {
	osRelease, err := os.ReadFile("/etc/os-release")
	if err != nil {
		return "", err
	}
	return debianSuite(string(osRelease))
}

// debianSources returns a suite's sources in the format of sources.list, on the mirrors that the machine has for its own.
func debianSources(ctx context.Context, suite string) (string, error) {
	own, err := machineSuite()
	if err != nil {
		return "", err
	}
	out, err := exec.CommandContext(ctx, "apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)",
		"Created-By: Packages", "Origin: Debian", "Component: main").Output()
	if err != nil {
		return "", fmt.Errorf("apt-get indextargets: %w", err)
	}
	return selectSources(string(out), own, suite)
}

// selectSources picks from lines that each hold a code name, such as bookworm-security, and a mirror.
func selectSources(targets, own, suite string) (string, error) {
	var sources []string
	for line := range strings.Lines(targets) {
		codename, mirror, _ := strings.Cut(strings.TrimSpace(line), " ")
		pocket, isOwn := strings.CutPrefix(codename, own)
		source := fmt.Sprintf("deb %s %s%s main\n", mirror, suite, pocket)
		if isOwn && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	if len(sources) == 0 {
		return "", errors.New("apt knows no source of Debian " + own + "; run: apt-get update")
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
