package addon

import (
	"context"
	"maps"
	"slices"
)

// failure is how the file's add-ons were when one of them first failed in its present form. An edit that is made
// after that may be the operator's answer to it, whereas one that was there already may depend on the failed add-on.
type failure struct {
	// Digests has every add-on's, by its name.
	Digests map[string]string `json:"digests"`
}

func (c *Cluster) digests() map[string]string {
	digests := map[string]string{}
	for _, a := range c.addons {
		digests[a.Name] = a.Digest
	}
	return digests
}

// hasFailed says that an add-on has failed in the form that it has in the file.
func (c *Cluster) hasFailed(name string, r *record) bool {
	return r != nil && r.Failure != nil && r.Failure.Digests[name] == c.digests()[name]
}

// recordFailure keeps the first failure of each form of an add-on. The record loses it once the add-on is applied whole.
func (c *Cluster) recordFailure(ctx context.Context, name string) error {
	records, err := c.records(ctx)
	r := records[name]
	if err != nil || r == nil || c.hasFailed(name, r) {
		return err
	}
	r.Failure = &failure{Digests: c.digests()}
	return c.save(ctx, name, *r)
}

// editedSinceFailure names the other add-ons that have been changed, added or dropped since one has failed.
func (c *Cluster) editedSinceFailure(name string, r *record) []string {
	if !c.hasFailed(name, r) {
		return nil
	}
	then, now := r.Failure.Digests, c.digests()
	all := maps.Clone(then)
	maps.Copy(all, now)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(other string) bool { return then[other] == now[other] })
}
