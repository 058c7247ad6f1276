package state

import (
	"errors"
	"net/netip"
	"reflect"
	"testing"
	"time"
)

func TestAnUnknownFactHasACauseAndNoValue(t *testing.T) {
	for _, fact := range []Fact[Host]{{}, Observed(&Host{}, errors.New("half read")), Observed[Host](nil, nil)} {
		if fact.Get() != nil || fact.Cause() == nil {
			t.Errorf("got %v, %v", fact.Get(), fact.Cause())
		}
	}
}

func TestTheHighestSerialWins(t *testing.T) {
	c := Cluster{Hosts: map[netip.Addr]Fact[Host]{}}
	host := func(cluster string, applied, membership int) *Host {
		return &Host{Identity: &Identity{Cluster: cluster}, Applied: &Applied{Serial: applied}, Membership: &Membership{Serial: membership}}
	}
	for i, h := range []*Host{host("prod", 2, 5), nil, host("prod", 3, 4), {}, host("prod", 1, 1), host("other", 9, 9)} {
		c.Hosts[netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})] = Observed(h, nil)
	}
	if applied, membership := c.Records("prod"); applied.Serial != 3 || membership.Serial != 5 {
		t.Errorf("got %+v, %+v", applied, membership)
	}
}

func TestACloneSharesNoMapOfAHost(t *testing.T) {
	addr, h := netip.MustParseAddr("192.0.2.1"), NewHost(time.Time{}, System{})
	clone := Cluster{Hosts: map[netip.Addr]Fact[Host]{addr: Observed(h, nil)}}.Clone().Hosts[addr].Get()
	for field, value := range reflect.ValueOf(*h).Fields() {
		if value.Kind() == reflect.Map && value.Pointer() == reflect.ValueOf(*clone).FieldByIndex(field.Index).Pointer() {
			t.Errorf("%s is nil or shared: a prediction would write to what was observed", field.Name)
		}
	}
}

func TestWhatAProcessLacks(t *testing.T) {
	goal := Goal{Fingerprint: "new", Reports: []string{"w1"}}
	for _, c := range []struct {
		Process
		want string
	}{
		{Process{}, "not running"},
		{Process{Problem: "exited"}, "exited"},
		{Process{Running: true, Healthy: true, Fingerprint: "old"}, "still running with its old configuration"},
		{Process{Running: true, Healthy: true, Fingerprint: "new", Outdated: true}, "still running with its old configuration"},
		{Process{Running: true, Fingerprint: "new", Problem: "500"}, "not healthy: 500"},
		{Process{Running: true, Healthy: true, Fingerprint: "new", Report: []string{"w2"}}, "has not yet picked up w1"},
		{Process{Running: true, Healthy: true, Fingerprint: "new", Report: []string{"w2", "w1"}}, ""},
	} {
		if got := c.Lacks(goal); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
