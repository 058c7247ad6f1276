package addon

import (
	"context"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
)

// secretKeysAnnotation lists the keys of the secret values, one a line, on the chart that Helm stores with a release.
// With it the live objects are masked even when a key has left the file.
const secretKeysAnnotation = "slipway/secret-values"

func secretKeysOf(r *helmrelease.Release) []string {
	if r.Chart == nil || r.Chart.Metadata == nil {
		return nil
	}
	return strings.FieldsFunc(r.Chart.Metadata.Annotations[secretKeysAnnotation], func(r rune) bool { return r == '\n' })
}

// lineage is the sources of an add-on's objects, both the live ones and the wanted ones.
type lineage struct {
	// wanted is nil for an add-on that has left the file, and next unless its chart was rendered anew.
	wanted *Addon
	next   *helmrelease.Release
	stored []*helmrelease.Release
}

// add notes the revisions whose objects may be live.
func (l *lineage) add(r releases) {
	for _, revision := range []*helmrelease.Release{r.deployed, r.last} {
		if revision != nil && !slices.Contains(l.stored, revision) {
			l.stored = append(l.stored, revision)
		}
	}
}

// lazyFlow traces on first use. Tracing renders charts again, so it waits until there is something to show.
type lazyFlow func() flow

func (c *Cluster) secretsOf(ctx context.Context, l *lineage) lazyFlow {
	return sync.OnceValue(func() flow { return l.trace(ctx, c.capabilities) })
}

// conceal takes out of an error, which may be nil, what was made from the add-on's secret values.
func (secrets lazyFlow) conceal(err error) error {
	if err == nil {
		return nil
	}
	return secrets().conceal(err)
}

// guard does the same for each report of what is waited for.
func (secrets lazyFlow) guard(report func(string)) func(string) {
	return func(text string) { report(secrets().hide(text)) }
}

// trace renders each chart again with stand-ins. What cannot be rendered so counts as secret.
// It asks about the cluster only if there is a secret value.
func (l *lineage) trace(ctx context.Context, ask func() (capabilities, error)) flow {
	var present *chart
	var keys []string
	var withSecrets, public []object
	if l.wanted != nil {
		present, public = l.wanted.chart, slices.Clone(l.wanted.objects)
	}
	if present != nil {
		keys = present.secretKeys
	}
	hadSecrets := slices.ContainsFunc(l.stored, func(r *helmrelease.Release) bool { return len(secretKeysOf(r)) > 0 })
	if len(keys) == 0 && !hadSecrets {
		return flow{}
	}
	has, _ := ask() // without an answer nothing is rendered
	var words []string
	follow := func(open opener, keys []string, to target) []object {
		withStandIns := renderedObjects(ctx, open, keys, to)
		words = append(words, secretWords(renderedObjects(ctx, open, nil, to), withStandIns)...)
		return withStandIns
	}
	if present != nil {
		public = append(public, follow(present.open, keys, target{l.wanted.Name, l.wanted.Home(), has})...)
	}
	for _, r := range l.stored {
		withSecrets = append(withSecrets, allObjectsOf(r)...)
		if r.Chart == nil || present != nil && inputsOf(r) == present.inputs {
			continue
		}
		// Helm stores no subchart, so what one made is public only where the present chart makes the same.
		open := func() (*helmchart.Chart, common.Values, error) { return r.Chart, r.Config, nil }
		formerKeys, to := slices.Concat(keys, secretKeysOf(r)), target{r.Name, r.Namespace, has}
		public = append(public, follow(open, formerKeys, to)...)
		if present != nil {
			// The present chart has subcharts, and shows which names they made from the former values.
			follow(present.openWith(r.Config), formerKeys, to)
		}
	}
	f := newFlow(append(withSecrets, allObjectsOf(l.next)...), public)
	f.words = words
	return f
}

// renderedObjects returns what a chart makes with the first stand-ins at the keys that it accepts, or nothing.
func renderedObjects(ctx context.Context, open opener, keys []string, to target) []object {
	for _, other := range []standIn{unlike, lookalike} {
		install, err := to.install()
		if err != nil {
			return nil
		}
		install.SkipSchemaValidation = true
		if rendered, err := renderWith(ctx, install, open, keys, other); err == nil {
			return allObjectsOf(rendered)
		}
	}
	return nil
}

// allObjectsOf includes the hooks, and takes nil.
func allObjectsOf(r *helmrelease.Release) []object {
	if r == nil {
		return nil
	}
	objects, _ := parseObjects(r.Manifest) // the comparison fails on one that cannot be read
	for _, hook := range r.Hooks {
		more, _ := parseObjects(hook.Manifest) // no hook is shown in a plan
		objects = append(objects, more...)
	}
	for _, o := range objects {
		if o.GetKind() == "Secret" { // it is rendered with stringData, and is live with data
			folded := o.DeepCopy()
			foldStringData(folded)
			objects = append(objects, folded)
		}
	}
	return objects
}
