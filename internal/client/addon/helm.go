package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	// inputsLabel tells, on a release, what it was made from. Its templates may make other bytes each time.
	// Helm copies labels to the next revision, so it ends with the number of the one that it is for.
	inputsLabel = "slipway/inputs"
	maxHistory  = 10
)

var nameHelm = sync.OnceFunc(func() { kube.ManagedFieldsManager = helmManager })

// releases are the revisions of one name in one namespace.
type releases struct {
	*action.Configuration
	// last is nil if there is none. deployed is what an upgrade begins from, and may be nil too.
	last, deployed *helmrelease.Release
	// installed says that some revision has succeeded.
	installed bool
}

func (c *Cluster) releases(name, namespace string) (releases, error) {
	nameHelm()
	r := releases{Configuration: newConfiguration()}
	if err := r.Init(helmAccess{c, namespace}, namespace, "secret"); err != nil {
		return r, err
	}
	history, err := r.Releases.History(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return r, nil
	}
	for _, found := range history {
		revision, err := asRelease(found, nil)
		if err != nil {
			return r, err
		}
		if r.last == nil || revision.Version > r.last.Version {
			r.last = revision
		}
		r.installed = r.installed || revision.Info.Status == common.StatusDeployed || revision.Info.Status == common.StatusSuperseded
		if revision.Info.Status == common.StatusDeployed && (r.deployed == nil || revision.Version > r.deployed.Version) {
			r.deployed = revision
		}
	}
	return r, err
}

// present says that there is a release to upgrade or uninstall.
func (r releases) present() bool {
	return r.last != nil && r.last.Info.Status != common.StatusUninstalled
}

// inputsOf is "" for a revision that someone else made.
func inputsOf(r *helmrelease.Release) string {
	if inputs, own := strings.CutSuffix(r.Labels[inputsLabel], fmt.Sprint("-", r.Version)); own {
		return inputs
	}
	return ""
}

func giveTo(o object, release, namespace string) {
	withLabel(o, state.ManagedByLabel, "Helm")
	owner := labels.Set{"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
	o.SetAnnotations(labels.Merge(o.GetAnnotations(), owner))
}

// handToHelm lets a chart take over the objects with data that an add-on's manifests have made.
func (c *Cluster) handToHelm(ctx context.Context, a *Addon) error {
	for _, o := range c.dataOf(a) {
		live, err := c.get(ctx, refOf(o), "")
		if live != nil && live.GetLabels()[ownerLabel] != "" && live.GetLabels()[state.ManagedByLabel] != "Helm" {
			giveTo(o, a.Name, a.Home())
			_, err = c.put(ctx, o, helmManager)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteHooks adds to the prunes the objects with data that an upgrade deletes, to make them again as its hooks.
func (c *Cluster) noteHooks(ctx context.Context, d *difference, next *helmrelease.Release) error {
	for _, hook := range next.Hooks {
		objects, _ := parseObjects(hook.Manifest) // one without a name replaces none
		runs := slices.Contains(hook.Events, helmrelease.HookPreUpgrade) || slices.Contains(hook.Events, helmrelease.HookPostUpgrade)
		for _, o := range c.placeAll(objects, next.Namespace) {
			if ref := refOf(o); runs && ref.HoldsData() && ref.Kind != "CustomResourceDefinition" { // Helm spares those
				if live, err := c.get(ctx, ref, ""); err != nil {
					return err
				} else if live != nil {
					d.Prunes = append(d.Prunes, ref)
				}
			}
		}
	}
	return nil
}

// objectsOf returns a release's objects as Helm applies them. It takes nil.
func (c *Cluster) objectsOf(r *helmrelease.Release) ([]object, error) {
	if r == nil {
		return nil, nil
	}
	objects, err := parseObjects(r.Manifest)
	objects = c.placeAll(objects, r.Namespace)
	for _, o := range objects {
		giveTo(o, r.Name, r.Namespace)
	}
	return objects, err
}

// noteDeleted adds to the prunes what Helm would delete on its way from a release to some objects.
func (c *Cluster) noteDeleted(
	ctx context.Context, d *difference, from *helmrelease.Release, to []object, spares func(stored, live object) bool,
) error {
	old, err := c.objectsOf(from)
	for _, o := range old {
		ref := refOf(o)
		isSame := func(next object) bool { return refOf(next) == ref }
		if err == nil && !slices.ContainsFunc(to, isSame) && !slices.Contains(d.Prunes, ref) {
			var live object
			if live, err = c.get(ctx, ref, ""); live != nil && !spares(o, live) {
				d.Prunes = append(d.Prunes, ref)
			}
		}
	}
	return err
}

func (c *Cluster) compareUninstall(ctx context.Context, name string, d *difference) error {
	r, err := c.releases(name, d.record.Release)
	if err != nil || !r.present() {
		return err
	}
	d.add(r)
	d.uninstalls, d.Task = true, "uninstall the release in "+d.record.Release
	// Here Helm goes by what the chart said, and in an upgrade by the live object.
	return c.noteDeleted(ctx, d, r.last, nil, func(stored, _ object) bool { return !prunable(stored) })
}

// compareRelease returns the release's objects that exist.
func (c *Cluster) compareRelease(ctx context.Context, d *difference) ([]object, error) {
	a := d.wanted
	r, err := c.releases(a.Name, a.Home())
	if err != nil {
		return nil, err
	}
	d.add(r)
	next, changes := r.last, len(d.Changes)
	upToDate := next != nil && next == r.deployed && inputsOf(next) == a.chart.inputs
	if d.upgrades = !upToDate; d.upgrades {
		if d.Task = "install " + a.chart.version; r.present() && r.installed {
			d.Task = "upgrade to " + a.chart.version
		}
		if next, err = c.preview(ctx, a, r); err != nil {
			return nil, err
		}
		d.next = next
	}
	objects, err := c.objectsOf(next)
	if err == nil && r.present() {
		err = c.noteDeleted(ctx, d, cmp.Or(r.deployed, r.last), objects, func(_, live object) bool { return !prunable(live) })
	}
	if err != nil {
		return nil, err
	}
	live, err := c.compareObjects(ctx, d, objects, helmManager)
	if d.upgrades = d.upgrades || len(d.Changes) > changes; err == nil && d.upgrades && r.installed {
		err = c.noteHooks(ctx, d, next)
	}
	return live, err
}

// preview renders what an install or upgrade would apply. Helm cannot do that against a cluster
// which lacks the chart's kinds, or while a release is pending.
func (c *Cluster) preview(ctx context.Context, a *Addon, r releases) (*helmrelease.Release, error) {
	if next, err := c.runHelm(ctx, a, r, action.DryRunServer); err == nil {
		return next, nil
	}
	has, err := c.capabilities()
	if err != nil {
		return nil, err
	}
	return a.chart.render(ctx, a.Addon, has)
}

func (c *Cluster) capabilities() (capabilities, error) {
	version, err := c.discovery.ServerVersion()
	if err != nil {
		return capabilities{}, err
	}
	apis, err := action.GetVersionSet(c.discovery)
	return capabilities{version.GitVersion, apis}, err
}

// runHelm waits only for hooks. CRDs in crds/ have been applied, which Helm would do only the first time.
func (c *Cluster) runHelm(ctx context.Context, a *Addon, r releases, dryRun action.DryRunStrategy) (*helmrelease.Release, error) {
	loaded, values, err := a.chart.open()
	if err != nil {
		return nil, err
	}
	madeFrom := map[string]string{inputsLabel: fmt.Sprint(a.chart.inputs, "-", cmp.Or(r.last, &helmrelease.Release{}).Version+1)}
	if !r.present() || !r.installed {
		install := action.NewInstall(r.Configuration)
		install.ReleaseName, install.Namespace, install.Labels = a.Name, a.Home(), madeFrom
		install.DryRunStrategy, install.Replace = dryRun, r.last != nil
		install.SkipCRDs, install.ServerSideApply, install.ForceConflicts = true, true, true
		install.WaitStrategy, install.Timeout = kube.HookOnlyStrategy, a.Patience()
		return asRelease(install.RunWithContext(ctx, loaded, values))
	}
	upgrade := action.NewUpgrade(r.Configuration)
	upgrade.Namespace, upgrade.Labels, upgrade.DryRunStrategy, upgrade.MaxHistory = a.Home(), madeFrom, dryRun, maxHistory
	upgrade.ResetValues, upgrade.ServerSideApply, upgrade.ForceConflicts = true, "true", true
	upgrade.WaitStrategy, upgrade.Timeout = kube.HookOnlyStrategy, a.Patience()
	return asRelease(upgrade.RunWithContext(ctx, a.Name, loaded, values))
}

// abandonPending marks a release that a killed run left pending as failed. Helm would otherwise wait for it forever.
func (c *Cluster) abandonPending(a *Addon) error {
	r, err := c.releases(a.Name, a.Home())
	if err != nil || r.last == nil || !r.last.Info.Status.IsPending() {
		return err
	}
	if inputsOf(r.last) == "" {
		return errors.New("another helm is at work on the release, or was cut short: see helm history")
	}
	r.last.SetStatus(common.StatusFailed, "The run of Slipway was cut short")
	return r.Releases.Update(r.last)
}

func (c *Cluster) uninstall(ctx context.Context, name, namespace string, report func(string)) error {
	r, err := c.releases(name, namespace)
	if err != nil {
		return err
	}
	c.watchHooks(ctx, r, report)
	uninstall := action.NewUninstall(r.Configuration)
	uninstall.IgnoreNotFound, uninstall.WaitStrategy, uninstall.Timeout = true, kube.HookOnlyStrategy, clusterfile.Addon{}.Patience()
	_, err = uninstall.Run(name)
	return err
}
