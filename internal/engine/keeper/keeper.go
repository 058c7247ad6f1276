// Package keeper runs the upkeep on a control-plane host, with the engine, the rules and the gate of every command.
//
// Every control-plane host runs one, and none leads. Each round reads the applied spec, observes all hosts without the
// lock, does the chores that are due, and reports in the API. Keepers exclude each other, and any command, by the hosts' locks.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
)

const (
	// shortestPause follows a round with work. It doubles after each round without, up to the cluster's interval.
	shortestPause = 2 * time.Second
	// watchfulPause is the longest while a command is at work, or a fault has yet to be confirmed.
	watchfulPause = 15 * time.Second
	// firstInterval serves until the applied spec has been read.
	firstInterval = time.Minute
)

// Keeper is one host's upkeep.
type Keeper struct {
	// Connect returns the way to the hosts, and the applied spec. It fails with engine.ErrLocked while a run is at work.
	Connect func(context.Context) (*Link, error)
	Events  event.Sink

	interval time.Duration
	// attempted has the chores that were due in the last round.
	attempted map[upkeep.Chore]attempts
	// suspected says since when each fault has been seen without a break.
	suspected map[upkeep.Subject]time.Time
	// told is the last failure of a whole round, which is not said twice.
	told string
}

// Link is one round's way to the hosts.
type Link struct {
	Home    upkeep.Home
	Cluster *clusterfile.Cluster
	Applied state.Applied
	Hosts   engine.Resident
	Close   func()
}

// Run returns when ctx ends. Whatever it was doing is left as a kill would leave it, for anyone to finish.
func (k *Keeper) Run(ctx context.Context) {
	k.interval = firstInterval
	for pause := shortestPause; ctx.Err() == nil; {
		worked, err := k.Round(ctx)
		switch pause = min(2*pause, k.interval); {
		case worked:
			pause = shortestPause
		case errors.Is(err, engine.ErrLocked), k.awaitsConfirmation():
			pause = min(pause, watchfulPause)
		}
		k.report(ctx, err)
		debug.FreeOSMemory()
		select {
		case <-ctx.Done():
		case <-time.After(pause - rand.N(pause/4)): // so that keepers do not keep meeting at the lock
		}
	}
}

func (k *Keeper) report(ctx context.Context, err error) {
	switch {
	case err == nil:
		k.told = ""
	case ctx.Err() == nil && !errors.Is(err, engine.ErrLocked) && err.Error() != k.told:
		k.told = err.Error()
		k.say("", k.told)
	}
}

func (k *Keeper) say(node, message string) {
	k.Events(event.Event{Time: time.Now(), Kind: event.Notice, Node: node, Message: message})
}

// FromOwnHost is the Connect of a keeper on a real host.
func FromOwnHost(ctx context.Context) (_ *Link, err error) {
	own, err := DialOwn(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = own.Close()
		}
	}()
	link, err := ReadHome(ctx, own)
	if err != nil {
		return nil, err
	}
	link.Hosts, link.Close = newResident(ctx, link.Home, own), func() { _ = own.Close() }
	return link, nil
}

// ReadHome returns a link with only what a host has on record. It first tries the lock, so that no round looks at a run's half-done work.
func ReadHome(ctx context.Context, own *agentapi.Client) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	other, err := agentapi.Lock.Call(ctx, own, holder("", "check"))
	if other != nil {
		return nil, engine.ErrLocked
	}
	if err == nil {
		_, err = agentapi.Unlock.Call(ctx, own, agentapi.None{})
	}
	if err != nil {
		return nil, err
	}
	facts, err := agentapi.Observe.Call(ctx, own, agentapi.ObserveRequest{})
	if err != nil {
		return nil, err
	}
	applied, err := agentapi.ReadApplied.Call(ctx, own, agentapi.None{})
	if err != nil {
		return nil, err
	}
	if facts.Identity == nil || facts.Membership == nil || applied == nil {
		return nil, errors.New("this host lacks the cluster's records; slipway apply stores them")
	}
	c, err := clusterfile.ParseKnown(applied.Spec)
	if err != nil {
		return nil, err
	}
	home := upkeep.Home{Identity: *facts.Identity, Membership: *facts.Membership}
	return &Link{Home: home, Cluster: home.Members(c), Applied: *applied}, nil
}

func holder(node string, duty upkeep.Duty) state.Holder {
	return state.Holder{Who: cmp.Or(node, "a control-plane host"), Command: state.UpkeepCommand + " " + string(duty), Since: time.Now(), Brief: true}
}
