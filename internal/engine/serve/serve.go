// Package serve keeps a cluster equal to the spec that its hosts have on record, with nobody at hand.
package serve

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

const (
	// linkLifetime is how long logins are used. A session's certificates and a login to Vault last much longer.
	linkLifetime = 30 * time.Minute
	// queueInterval is the pause between reconciliations of the queue while a node is under way.
	queueInterval = 2 * time.Second
)

// Link is the logins to all hosts of one applied spec.
type Link struct {
	Session *engine.Session
	Cluster *clusterfile.Cluster
	Applied state.Applied
	Issuers map[state.CA]plan.Issuer
	// Pools is nil unless serve has a cluster file with pools.
	Pools *Pools
	Close func()
}

// Keeper is one instance of slipway serve. Several may keep the same cluster.
type Keeper struct {
	// Connect finds the newest applied spec, and logs in to its hosts.
	Connect     func(context.Context) (*Link, error)
	Interval    time.Duration
	Who         string
	AllowOutage bool
	Events      event.Sink
	Board       *dashboard.Board

	link   *Link
	linked time.Time
	// archived is when it last wrote a backup, which counts even if removing old ones failed.
	archived time.Time
	// sightings outlive a link, so that a new login does not forget since when a host is down.
	sightings sightings
	reading   reading
	// setbacks has the duties whose last attempt failed.
	setbacks map[string]setback
	// told is what was last said on each subject, which is not said twice.
	told map[string]string
	// stopRenewing is nil unless a Vault token is being renewed. Meanwhile toldOfToken belongs to that goroutine.
	stopRenewing func()
	toldOfToken  string
}

// setback is a run of failures at the same work.
type setback struct {
	work  string
	count int
	until time.Time
}

// Run returns when ctx ends. Whatever it was doing is left as a kill would leave it, for anyone to finish.
func (k *Keeper) Run(ctx context.Context) {
	k.setbacks, k.told = map[string]setback{}, map[string]string{}
	defer k.unlink()
	defer k.dropToken()
	for ctx.Err() == nil {
		pause, err := k.round(ctx)
		if ctx.Err() != nil {
			return
		}
		err = k.redacted(err)
		if k.Board.Looked(pause, err); k.link != nil {
			k.report("look", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause - rand.N(pause/4)): // so that instances do not keep meeting at the lock
		}
	}
}

func (k *Keeper) unlink() {
	if k.link != nil {
		k.link.Close()
		k.link = nil
	}
}

// round looks at the cluster without the lock, and does what is due.
func (k *Keeper) round(ctx context.Context) (pause time.Duration, _ error) {
	observed, err := k.look(ctx)
	if err != nil {
		return k.Interval, err
	}
	history, historyErr := k.link.Session.History(ctx, observed) // Only backups depend on it.
	d, err := k.planner().Predict(observed)
	due, held := k.dueReplacement(ctx, observed)
	if err := errors.Join(err, k.publish(observed, slices.Concat(d.Notes, held), history)); err != nil {
		return k.Interval, err
	}
	k.replace(ctx, due, observed) // first, or the control plane would lose its taints between a lone worker and its spare
	k.repair(ctx, d)
	busy := k.workQueue(ctx, observed)
	k.backUp(ctx, history, historyErr)
	if busy {
		return min(queueInterval, k.Interval), nil
	}
	return k.Interval, nil
}

func (k *Keeper) look(ctx context.Context) (state.Cluster, error) {
	if k.link != nil && time.Since(k.linked) < linkLifetime {
		if observed := k.observe(ctx); k.follows(observed) {
			return observed, nil
		}
	}
	link, err := k.Connect(ctx)
	if k.report("login", k.redacted(err)); err != nil && k.link != nil {
		// Keep the old link: a new one may have failed for a fault that the old one can repair, as when Vault runs in the cluster.
		if observed := k.observe(ctx); k.follows(observed) {
			k.linked = time.Now().Add(time.Minute - linkLifetime)
			return observed, nil
		}
	}
	if k.unlink(); err != nil {
		return state.Cluster{}, err
	}
	k.link, k.linked = link, time.Now()
	k.keepToken(ctx, link.Cluster.PKI.Vault)
	k.say("spec", fmt.Sprintf("keeping cluster %s at revision %d of its file", link.Cluster.Name, link.Applied.Serial))
	observed := k.observe(ctx)
	if !k.follows(observed) {
		return observed, errStale
	}
	return observed, nil
}

func (k *Keeper) observe(ctx context.Context) state.Cluster {
	s := k.link.Session
	s.Redial(ctx)
	return s.Measure(ctx, s.Observe(ctx))
}

var errStale = errors.New("the applied spec has just changed, or cannot be read")

// follows says that the link's spec is still the newest.
func (k *Keeper) follows(observed state.Cluster) bool {
	applied, _ := observed.Records(k.link.Cluster.Name)
	return applied != nil && applied.Serial == k.link.Applied.Serial && applied.Digest == k.link.Applied.Digest
}

// planner returns a new planner each time, since a planner judges certificates by the time of its first observation.
func (k *Keeper) planner() *planner.Planner {
	return planner.New(k.goal(), catalog.ForServe(k.allow()))
}

func (k *Keeper) queue() *reboot.Worker {
	return reboot.NewUnattendedWorker(k.goal(), k.allow())
}

func (k *Keeper) goal() plan.Goal {
	return plan.Goal{Cluster: k.link.Cluster, Applied: k.link.Applied, Issuers: k.link.Issuers}
}

func (k *Keeper) allow() plan.Allow { return plan.Allow{Outage: k.AllowOutage} }

func (k *Keeper) publish(observed state.Cluster, notes []plan.Note, history []state.Run) error {
	c := k.link.Cluster
	report, err := status.Describe(c, observed)
	if err != nil {
		return err
	}
	for _, note := range slices.Concat(notes, k.queue().UnattendedNotes(observed)) {
		if !slices.Contains(report.Attention, note.Message) && !slices.Contains(report.Deferred, note.Message) {
			report.Add(note)
		}
	}
	certs, _ := status.Certificates(plan.Goal{Cluster: c, Applied: k.link.Applied}, observed)
	k.sightings = k.sightings.after(c, observed, time.Now())
	k.Board.Show(dashboard.View{
		Outages: k.outages(observed, report.Nodes),
		Status:  report.Redacted(k.link.Session.Secrets().Text), Certificates: certs, Queue: observed.Queue(c.Name), History: history,
		Halted: k.link.Applied.Halted != "", LastBackup: lastBackup(history), BackupEvery: time.Duration(c.Backup.Every),
	})
	return nil
}

// emit passes on an event of the session, which has masked it.
func (k *Keeper) emit(e event.Event) {
	k.Board.Event(e)
	k.Events(e)
}

func (k *Keeper) say(subject, message string) {
	if k.told[subject] != message && message != "" {
		k.Events(event.Event{Time: time.Now(), Kind: event.Notice, Message: message})
	}
	k.told[subject] = message
}

func (k *Keeper) redacted(err error) error {
	if err == nil || k.link == nil {
		return err
	}
	return errors.New(k.link.Session.Secrets().Text(err.Error()))
}

func (k *Keeper) report(subject string, err error) {
	if err == nil {
		k.say(subject, "")
	} else {
		k.say(subject, subject+": "+err.Error())
	}
}

// attempt does a duty's work, unless the same has just failed.
func (k *Keeper) attempt(ctx context.Context, duty, work string, do func() error) {
	last := k.setbacks[duty]
	if last.work != work {
		last = setback{work: work}
	}
	if ctx.Err() != nil || time.Now().Before(last.until) {
		return
	}
	err := do()
	if ctx.Err() != nil || errors.Is(err, engine.ErrLocked) || errors.Is(err, errStale) {
		return
	}
	err = k.redacted(err)
	k.report(duty, err)
	k.Board.Attempted(duty, err)
	if delete(k.setbacks, duty); err != nil {
		k.setbacks[duty] = setback{work, last.count + 1, time.Now().Add(reboot.BackOff(last.count + 1))}
	}
}

// excuse forgets the failures of a duty that has nothing to do.
func (k *Keeper) excuse(duty string) {
	delete(k.setbacks, duty)
	delete(k.told, duty)
	k.Board.Excused(duty)
}

func (k *Keeper) holder() state.Holder {
	return state.Holder{Who: k.Who, Command: "slipway serve", Since: time.Now()}
}

// locked gives act a fresh observation, under the lock and the same spec.
func (k *Keeper) locked(ctx context.Context, act func(state.Cluster) error) error {
	s := k.link.Session
	if err := s.TryLock(ctx, k.holder()); err != nil {
		return err
	}
	defer s.Unlock(ctx)
	observed := s.Measure(ctx, s.Observe(ctx))
	if !k.follows(observed) {
		return errStale
	}
	return act(observed)
}
