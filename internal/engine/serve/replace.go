package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/op/pool"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

const (
	replaceDuty = "replace"
	// roundsPerReading spaces the readings of the file, whose source of hosts may be a slow program.
	roundsPerReading = 6
)

// Pools is what serve has on its own side to replace nodes with.
type Pools struct {
	// Read returns the cluster file as it is now, with the hosts of its source. Its pools have not chosen.
	Read   func(context.Context) (*clusterfile.Cluster, error)
	Dialer engine.Dialer
	// Open returns the binaries and images for a cluster.
	Open func(*clusterfile.Cluster) (Artifacts, error)
}

// Artifacts are what a spare is installed with.
type Artifacts interface {
	engine.Blobs
	// Resolve gives a goal its artifacts, and its record.
	Resolve(plan.Goal, state.Cluster) (plan.Goal, error)
	// Verify gets ready what the steps will deliver.
	Verify(context.Context, []plan.Step) error
	Close()
}

// reading is the last attempt to read the file.
type reading struct {
	file *clusterfile.Cluster
	err  error
	at   time.Time
}

func (k *Keeper) readFile(ctx context.Context) {
	file, err := k.link.Pools.Read(ctx)
	k.reading = reading{file, k.redacted(err), time.Now()}
}

// dueReplacement returns the replacement to work on, or nil, and what holds one back.
func (k *Keeper) dueReplacement(ctx context.Context, observed state.Cluster) (*pool.Replacement, []plan.Note) {
	if k.link.Pools == nil {
		return nil, nil
	}
	if time.Since(k.reading.at) >= roundsPerReading*k.Interval {
		k.readFile(ctx)
	}
	var due *pool.Replacement
	var notes []plan.Note
	if err := k.reading.err; err != nil {
		notes = []plan.Note{{Code: plan.CodeInvalidInput, Message: "no node is replaced while the file cannot be read: " + err.Error()}}
	} else {
		due, notes = pool.Due(k.reading.file, k.goal(), observed)
	}
	k.say("pools", lists.Find(notes, func(plan.Note) bool { return true }).Message)
	return due, notes
}

// replace runs one stage of a replacement.
func (k *Keeper) replace(ctx context.Context, due *pool.Replacement, observed state.Cluster) {
	if due == nil {
		k.excuse(replaceDuty)
		return
	}
	k.attempt(ctx, replaceDuty, fmt.Sprint(due.Old.Name, due.Stage), func() error {
		if k.readFile(ctx); k.reading.err != nil {
			return k.reading.err
		}
		r, _ := pool.Due(k.reading.file, k.goal(), observed)
		if r == nil {
			return errStale
		}
		if r.Spare.Name == "" {
			seen := observed.Clone()
			maps.Copy(seen.Hosts, engine.Glance(ctx, k.link.Pools.Dialer, r.Candidates(seen)).Hosts)
			spares := r.Spares(seen)
			if len(spares) == 0 {
				return fmt.Errorf("%s stays, although %s: pool %s has no blank host that answers", r.Old.Name, r.Reason, r.Pool.Name)
			}
			// After a failure the next one has its turn, so that a spare which is not fit holds up nothing.
			r.Spare = spares[k.setbacks[replaceDuty].count%len(spares)]
		}
		return k.runStage(ctx, *r)
	})
}

// runStage has a session of its own, since the applied spec does not list the spare yet.
func (k *Keeper) runStage(ctx context.Context, r pool.Replacement) error {
	c := r.Cluster()
	nodes := lists.Without(c.Nodes, func(n clusterfile.Node) bool { return n.Role == clusterfile.Worker && n.InMaintenance() })
	if r.Stage == pool.Leave {
		nodes = append(nodes, r.Old)
	}
	s := engine.Connect(ctx, k.link.Pools.Dialer, c, nodes)
	defer s.Close()
	if err := s.TryLock(ctx, k.holder()); err != nil {
		return err
	}
	observed := s.Observe(ctx)
	if !k.follows(observed) || !r.IsStillDue(k.goal(), observed) {
		return errStale
	}
	artifacts, err := k.link.Pools.Open(c)
	if err != nil {
		return err
	}
	defer artifacts.Close()
	stage := stage{Keeper: k, Replacement: r, session: s, artifacts: artifacts}
	planner, err := stage.prepare(ctx, observed)
	if err != nil {
		return err
	}
	entry := k.entry(fmt.Sprintf("serve (replace %s with %s: %s)", r.Old.Name, r.Spare.Name, r.Stage))
	entry.Message = r.Reason
	k.say("stage", entry.Command)
	_, err = s.Run(ctx, observed, engine.Job{Planner: planner, Approval: plan.ApproveAll(), Blobs: artifacts, Events: k.emit, Entry: entry})
	return err
}

// stage is a stage of a replacement that holds the lock.
type stage struct {
	*Keeper
	pool.Replacement
	session   *engine.Session
	artifacts Artifacts
}

// prepare returns the stage's planner, once it has passed its checks. No node is removed for a spare that could not join afterwards.
func (s stage) prepare(ctx context.Context, observed state.Cluster) (*planner.Planner, error) {
	if s.Stage == pool.Join {
		return s.joiner(ctx, observed)
	}
	leaver := planner.New(s.goal(), catalog.ForLeaving(s.Replacement))
	steps, err := s.assess(ctx, leaver, observed)
	if err != nil || s.OldIsRemoved {
		return leaver, err
	}
	after := observed.Clone()
	for _, step := range steps {
		step.Predict(&after)
	}
	_, err = s.joiner(ctx, after)
	return leaver, err
}

func (s stage) joiner(ctx context.Context, observed state.Cluster) (*planner.Planner, error) {
	if cause := observed.Hosts[s.Spare.IP()].Cause(); cause != nil {
		return nil, fmt.Errorf("the spare %s cannot be reached: %w", s.Spare.Name, cause)
	}
	goal, err := s.artifacts.Resolve(plan.Goal{Cluster: s.Cluster(), Issuers: s.link.Issuers}, observed)
	if err != nil {
		return nil, err
	}
	if !desired.SameSet(goal.Applied.Artifacts, s.link.Applied.Artifacts) {
		return nil, errors.New("the binaries and images for " + s.Spare.Name + " are not those that were applied; run slipway apply")
	}
	joiner := planner.New(goal, catalog.ForJoining(s.Replacement))
	steps, err := s.assess(ctx, joiner, observed)
	if err != nil {
		return nil, err
	}
	return joiner, s.artifacts.Verify(ctx, steps)
}

// assess returns the steps of a run, if it passes the checks that a person's command would make.
func (s stage) assess(ctx context.Context, p *planner.Planner, observed state.Cluster) ([]plan.Step, error) {
	d, err := p.Assess(observed, func(i plan.Inquiry) plan.Answers { return s.session.Inquire(ctx, observed, i, s.artifacts) })
	if err == nil {
		p.Preflight(observed, &d, func(i plan.Inspection) plan.Inspected { return s.session.Inspect(ctx, i) })
	}
	return d.Steps, cmp.Or(err, plan.Refused(d.Refusals))
}
