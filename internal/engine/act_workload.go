package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strings"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// crashLimit is how many more runs of a pod may end before a wait gives up.
const crashLimit = 2

// errUnproven is wrapped by the error of a step that has left a drained node with a kube-proxy that may not work.
var errUnproven = errors.New("the node stays cordoned until its new kube-proxy has been proven")

func (t *task) applyObjects(ctx context.Context, a action.ApplyObjects) error {
	if a.Serving == nil {
		return t.applyAll(ctx, a.Objects)
	}
	before := t.reached(ctx, a.Serving.Nodes)
	if err := t.applyAll(ctx, lists.Map(a.Objects, apiobject.Object.Held)); err != nil {
		return err
	}
	failure := t.awaitServing(ctx, *a.Serving, before)
	if failure == nil {
		return t.applyAll(ctx, a.Objects)
	}
	if ctx.Err() != nil {
		return failure
	}
	// A lost connection reverts too, since the next attempt would otherwise take the unproven objects for its way back.
	undoErr := t.revert(ctx, a.Serving.Workloads[0], a.Previous)
	if undoErr == nil && isInterruption(ctx, failure) {
		return failure
	}
	return reverted("The change", failure, undoErr)
}

func (t *task) upgradeProxy(ctx context.Context, a action.UpgradeProxy) error {
	fill := action.FillProxyChains{Hosts: []netip.Addr{t.addresses[a.Node]}}
	serving := action.Ready{Nodes: []string{a.Node}, Workloads: []component.Workload{a.Workload}, Held: true}
	attempt := func(ctx context.Context) error {
		before := t.reached(ctx, serving.Nodes)
		if a.Resumed && t.session.paths != nil {
			before.add(a.Node, t.session.paths.API.Addr())
		}
		if err := t.fillProxyChains(ctx, fill); err != nil {
			return err
		}
		if err := t.applyAll(ctx, []apiobject.Object{a.DaemonSet}); err != nil {
			return err
		}
		if err := t.awaitServing(ctx, serving, before); err != nil {
			return err
		}
		return t.fillProxyChains(ctx, fill)
	}
	takeBack := func() error { return t.revert(ctx, a.Workload, []apiobject.Object{a.Previous}) }
	const subject = "The kube-proxy of every node"
	switch failure, undoErr := t.world.proxyUpgrades.try(ctx, attempt, takeBack); {
	case undoErr != nil:
		return errors.Join(reverted(subject, failure, undoErr), errUnproven)
	case failure == nil:
		return nil
	case isInterruption(ctx, failure):
		return errors.Join(failure, errUnproven)
	default:
		return reverted(subject, failure, nil)
	}
}

// isInterruption says that an error shows nothing about the change that was under way.
func isInterruption(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, agentapi.ErrConnectionLost)
}

// awaitServing has a workload's pods replaced, and waits until their nodes reach what they did before.
func (t *task) awaitServing(ctx context.Context, until action.Ready, before reach) error {
	if err := t.awaitReady(ctx, until, before); err != nil {
		return err
	}
	return t.awaitPaths(ctx, before)
}

// revert applies the objects from before a workload failed. It replaces a DaemonSet's new pods itself, because
// the controller stops at the pod of a dead node, and does nothing if the DaemonSet was found Held.
func (t *task) revert(ctx context.Context, failed component.Workload, previous []apiobject.Object) error {
	var api *state.API
	if err := t.persist(ctx, func(ctx context.Context, c *kube.Client) (err error) {
		api, err = c.ObserveHealth(ctx)
		return err
	}); err != nil {
		return err
	}
	if err := t.applyAll(ctx, previous); err != nil {
		return err
	}
	maps.DeleteFunc(api.Nodes, func(name string, _ state.Node) bool { return !t.addresses[name].IsValid() })
	return t.awaitReady(ctx, action.BackFrom(failed, previous, api), nil)
}

func reverted(subject string, failure, undoErr error) error {
	if undoErr != nil {
		return loop.Rejection(fmt.Sprintf("%v\n%s could not be reverted: %v", failure, subject, undoErr))
	}
	return loop.Rejection(fmt.Sprintf("%v\n%s was reverted.", failure, subject))
}

// awaitReady replaces no further pod of a DaemonSet until each node that has a new one reaches what it did before.
func (t *task) awaitReady(ctx context.Context, until action.Ready, before reach) error {
	var blamed *state.Pod
	firstSeen := map[string]int{} // each pod's restarts when it was first blamed
	unproven := maps.Clone(before)
	err := t.slowdown().For(ctx, listInterval, readyTimeout, t.waiting, func(ctx context.Context) (missing string, _ error) {
		var api *state.API
		if err := t.session.withAPI(ctx, t.via, func(c *kube.Client) (err error) {
			api, err = c.ObserveHealth(ctx)
			return err
		}); err != nil {
			return err.Error(), nil
		}
		if err := t.awaitPaths(ctx, unproven.take(until.Replaced(api))); err != nil {
			return "", err
		}
		for _, pod := range append(until.Replaceable(api), until.Stranded(api)...) {
			if err := t.session.withAPI(ctx, t.via, func(c *kube.Client) error { return c.DeleteSystemPod(ctx, pod.Name) }); err != nil {
				return err.Error(), nil
			}
		}
		if missing, blamed = until.Lacks(api); blamed == nil {
			return missing, nil
		}
		if _, seen := firstSeen[blamed.Name]; !seen {
			firstSeen[blamed.Name] = blamed.Restarts
		}
		if blamed.Restarts-firstSeen[blamed.Name] >= crashLimit {
			return "", fmt.Errorf("pod %s on %s keeps exiting", blamed.Name, blamed.Node)
		}
		return missing, nil
	})
	if err == nil || blamed == nil || ctx.Err() != nil {
		return err
	}
	lines, logErr := ask(ctx, t.session, t.addresses[blamed.Node], agentapi.PodLog, blamed.Name)
	if logErr != nil {
		return fmt.Errorf("%w\nIts log cannot be read: %s", err, logErr.Error()) // a lost connection must not excuse the pod
	}
	return fmt.Errorf("%w\nLast log lines of %s:\n  %s", err, blamed.Name, strings.Join(lines, "\n  "))
}
