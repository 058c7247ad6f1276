package keeper

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

const (
	// breather leaves the lock free between two chores, for longer than a waiting command's pause.
	breather = time.Second
	// confirmAfter is how long a fault lasts before it is reported, so that a reboot or a restart raises none.
	confirmAfter = 40 * time.Second
	// maxRepeats is how many rounds in a row may do one chore, as when a host that has booted comes up piece by piece.
	maxRepeats = 4
	// longestBackOff, in intervals, lets a short-lived certificate have several attempts.
	longestBackOff = 4
)

// attempts is what has come of a chore in the rounds for which it has been due without a break.
type attempts struct {
	count int
	// failure is why the last one failed, in words that are fit for the API. The next comes no sooner than notBefore.
	failure   string
	notBefore time.Time
}

// round is one look at the cluster, with the work that follows from it.
type round struct {
	*Keeper
	*Link
	session *engine.Session
	self    netip.Addr
}

// Round does the chores that are due, and says whether it has done any. Otherwise it brings the alerts up to date.
func (k *Keeper) Round(ctx context.Context) (worked bool, _ error) {
	link, err := k.Connect(ctx)
	if err != nil {
		return false, err
	}
	defer link.Close()
	k.interval = upkeep.Interval(link.Cluster)
	// A control-plane host in maintenance is only observed, for the quorum.
	resting := func(n clusterfile.Node) bool { return n.InMaintenance() && !link.Home.Votes(n.Name) }
	r := &round{k, link, engine.ConnectResident(ctx, link.Hosts, link.Cluster, lists.Without(link.Cluster.Nodes, resting)), link.Home.Self(link.Cluster)}
	defer r.session.Close()

	observed := r.session.Measure(ctx, r.session.Observe(ctx))
	survey := r.planner(catalog.ForUpkeep(r.Cluster, r.self))
	switch refusals := survey.Next(observed, plan.Run{}).Refusals; {
	case !r.Cluster.Upkeep.Runs():
		return false, nil
	case len(refusals) > 0:
		return false, errors.Join(plan.Refused(refusals), r.alert(ctx, observed, upkeep.Stopped(r.Home.Identity.Node, refusals)))
	}
	view := survey.NewView(observed, plan.Run{})
	chores, pending := catalog.Chores(view), upkeep.Pending{}
	k.attempted = stillDue(k.attempted, chores)
	for _, chore := range chores {
		done, err := r.attempt(ctx, chore, observed)
		if err != nil {
			return worked, err
		}
		worked, pending[chore] = worked || done, k.attempted[chore].failure
	}
	if worked {
		return true, nil
	}
	return false, r.alert(ctx, observed, upkeep.Find(view, pending))
}

func (r *round) planner(operation planner.Operation) *planner.Planner {
	return planner.New(plan.Goal{Cluster: r.Cluster, Applied: r.Applied}, operation)
}

func stillDue(attempted map[upkeep.Chore]attempts, chores []upkeep.Chore) map[upkeep.Chore]attempts {
	due := map[upkeep.Chore]attempts{}
	for _, chore := range chores {
		due[chore] = attempted[chore]
	}
	return due
}

// attempt does a chore, unless it has just failed. The error ends the round.
func (r *round) attempt(ctx context.Context, chore upkeep.Chore, observed state.Cluster) (done bool, _ error) {
	last := r.attempted[chore]
	if time.Now().Before(last.notBefore) {
		return false, nil
	}
	err := r.do(ctx, chore, observed)
	if ctx.Err() != nil || errors.Is(err, engine.ErrLocked) {
		return false, err
	}
	next := attempts{count: last.count + 1}
	if err == nil && last.count >= maxRepeats && last.failure == "" {
		err = plan.ErrNoProgress
	}
	if err != nil {
		r.say(chore.Node, fmt.Sprintf("the %s has failed: %v", chore.Duty, err))
		next.failure, next.notBefore = r.forAPI(chore, err), time.Now().Add(min(reboot.BackOff(next.count), longestBackOff*r.interval))
	}
	r.attempted[chore] = next
	return err == nil, nil
}

// forAPI leaves out a host's own words. They may hold a secret of the cluster file, which no keeper knows and so none can mask.
func (r *round) forAPI(chore upkeep.Chore, err error) string {
	if errors.Is(err, plan.ErrRefused) {
		return err.Error()
	}
	return fmt.Sprintf("the %s has failed; slipway logs %s upkeep shows why", chore.Duty, r.Home.Identity.Node)
}

// do takes the locks of the voters and of the chore's host, unless the gate would refuse.
func (r *round) do(ctx context.Context, chore upkeep.Chore, observed state.Cluster) error {
	operation := catalog.ForChore(r.Cluster, r.self, chore)
	if err := plan.Refused(r.planner(operation).Next(observed, plan.Run{}).Refusals); err != nil {
		return err
	}
	var voters []netip.Addr
	for _, n := range r.Cluster.Nodes {
		if r.Home.Votes(n.Name) {
			voters = append(voters, n.IP())
		}
	}
	self := holder(r.Home.Identity.Node, chore.Duty)
	if err := r.session.Focused(voters, func() error { return r.session.TryLock(ctx, self) }); err != nil {
		return err
	}
	err := r.session.Focused(append(voters, chore.Host), func() error {
		// No run is at work without the voters' locks, so this is a fault of the one host, and must not end the round.
		if err := r.session.TryLock(ctx, self); err != nil {
			return errors.New(err.Error())
		}
		defer r.session.Unlock(ctx)
		fresh, planner := r.session.Measure(ctx, r.session.ObserveFor(ctx, operation.Reads)), r.planner(operation)
		// Another keeper may have done it meanwhile.
		if d := planner.Next(fresh, plan.Run{}); len(d.Steps) == 0 || !slices.Contains(catalog.Chores(planner.NewView(fresh, plan.Run{})), chore) {
			return plan.Refused(d.Refusals)
		}
		job := engine.Job{Planner: planner, Approval: plan.ApproveAll(), Events: r.Events}
		if chore.Duty != upkeep.Snapshot { // a snapshot is its own record
			job.Entry = state.Run{ID: rand.Text(), Time: self.Since, Who: self.Who, Command: self.Command, Nodes: []string{}}
		}
		last, err := r.session.Run(ctx, fresh, job)
		return cmp.Or(err, plan.SkippedHosts(last.Notes))
	})
	select {
	case <-ctx.Done():
	case <-time.After(breather):
	}
	return err
}

// alert reports the faults that have lasted, and those that are over.
func (r *round) alert(ctx context.Context, observed state.Cluster, found upkeep.Findings) error {
	suspected := map[upkeep.Subject]time.Time{}
	for subject, message := range found {
		if message == "" {
			continue
		}
		if suspected[subject] = cmp.Or(r.suspected[subject], time.Now()); time.Since(suspected[subject]) < confirmAfter {
			delete(found, subject)
		}
	}
	r.suspected = suspected
	job := engine.Job{Planner: r.planner(catalog.ForAlerts(r.Cluster, r.self, found)), Approval: plan.ApproveAll(), Events: r.Events}
	if len(job.Planner.Next(observed, plan.Run{}).Steps) == 0 {
		return nil
	}
	_, err := r.session.Run(ctx, observed, job)
	return err
}

// awaitsConfirmation says that the last round has seen a fault which had not lasted long enough.
func (k *Keeper) awaitsConfirmation() bool {
	for _, since := range k.suspected {
		if time.Since(since) < confirmAfter+watchfulPause {
			return true
		}
	}
	return false
}
