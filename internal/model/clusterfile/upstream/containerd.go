package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// CheckPatch reports what is wrong with a TOML patch for containerd's configuration. all holds every
// patch of the same list.
func CheckPatch(e *yamltree.Element, patch string, all []string) {
	var document any // A patch may hold any of containerd's keys.
	if err := toml.Unmarshal([]byte(patch), &document); err != nil {
		e.Fail("is not TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	}
	if problem := cmp.Or(owned.ContainerdKeyProblem(document), ignoredKeyProblem(patch, all)); problem != "" {
		e.Fail("%s", problem)
	}
}

// CheckSecretPatch is CheckPatch for a secret. It leaves out the parser's message, which may quote the text.
func CheckSecretPatch(patch string, all []string) error {
	var document any
	if err := toml.Unmarshal([]byte(patch), &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return fmt.Errorf("the secret is not TOML, at its line %d", line)
		}
		return errors.New("the secret is not TOML")
	}
	if problem := cmp.Or(owned.ContainerdKeyProblem(document), ignoredKeyProblem(patch, all)); problem != "" {
		return errors.New(problem)
	}
	return nil
}

// PatchStrings returns the strings that a patch sets, which a log may quote one by one.
func PatchStrings(patch string) []string {
	var document any
	_ = toml.Unmarshal([]byte(patch), &document) // It was checked when it was read.
	var texts []string
	var walk func(any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			texts = append(texts, value)
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	walk(document)
	return texts
}

// containerd warns of most keys that it does not know, and a trial run finds those. In two places it says nothing:
// the options of a runtime, and the table that held all of CRI's settings before version 3.

const (
	runcShim    = "io.containerd.runc.v2"
	oldCRITable = "io.containerd.grpc.v1.cri"
)

var (
	// runcOptions are the fields of Options in containerd's api/types/runc/options. Other shims define their own.
	runcOptions = []string{
		"BinaryName", "CriuImagePath", "CriuWorkPath", "IoGid", "IoUid", "NoNewKeyring", "NoPivotRoot", "Root", "ShimCgroup",
		"SystemdCgroup", "TaskApiAddress", "TaskApiVersion",
	}
	// oldCRIKeys are all that containerd 2 still reads in oldCRITable.
	oldCRIKeys = []string{
		"disable_tcp_service", "enable_tls_streaming", "stream_idle_timeout", "stream_server_address", "stream_server_port",
		"x509_key_pair_streaming",
	}
)

// uncheckedTables are the two places of a patch in which containerd does not warn of unknown keys.
type uncheckedTables struct {
	Old     map[string]any `toml:"io.containerd.grpc.v1.cri"`
	Runtime struct {
		Containerd struct {
			Runtimes map[string]struct {
				Type    string `toml:"runtime_type"`
				Options map[string]any
			}
		}
	} `toml:"io.containerd.cri.v1.runtime"`
}

func uncheckedTablesOf(patch string) uncheckedTables {
	var document struct{ Plugins uncheckedTables }
	_ = toml.Unmarshal([]byte(patch), &document) // containerd itself refuses a value of another type
	return document.Plugins
}

// ignoredKeyProblem describes the first key of a patch that containerd would silently ignore, or
// returns "". It needs all the patches of the list, because any of them may say which shim a runtime
// has.
func ignoredKeyProblem(patch string, all []string) string {
	tables := uncheckedTablesOf(patch)
	for _, key := range slices.Sorted(maps.Keys(tables.Old)) {
		if !slices.Contains(oldCRIKeys, key) {
			return fmt.Sprintf(`containerd would ignore %s under plugins.%q; version 3 has most such keys under `+
				`plugins."io.containerd.cri.v1.runtime" or plugins."io.containerd.cri.v1.images"`, yamltree.Quote(key), oldCRITable)
		}
	}
	runtimes := tables.Runtime.Containerd.Runtimes
	for _, name := range slices.Sorted(maps.Keys(runtimes)) {
		if cmp.Or(runtimes[name].Type, shimOf(name, all)) != runcShim {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(runtimes[name].Options)) {
			// containerd matches these without regard to case.
			if !slices.ContainsFunc(runcOptions, func(known string) bool { return strings.EqualFold(known, key) }) {
				return fmt.Sprintf("containerd would ignore the option %s of the runtime %s; use %s",
					yamltree.Quote(key), yamltree.Quote(name), yamltree.OrList(runcOptions))
			}
		}
	}
	return ""
}

// shimOf returns the type that a runtime has once the patches are merged, or "".
func shimOf(runtime string, patches []string) string {
	shim := ""
	if runtime == "runc" {
		shim = runcShim
	}
	for _, patch := range patches {
		shim = cmp.Or(uncheckedTablesOf(patch).Runtime.Containerd.Runtimes[runtime].Type, shim)
	}
	return shim
}
