package ui

import (
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/test/golden"
)

func TestTimingsCountOverlappingStepsOnce(t *testing.T) {
	began := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(seconds time.Duration) time.Time { return began.Add(seconds * time.Second) }
	timings := NewTimings(began)
	for _, e := range []event.Event{
		{Kind: event.Started, Time: at(2), Node: "w1", Component: "images"},
		{Kind: event.Done, Time: at(5), Seconds: 2, Node: "w1", Component: "images", Parts: map[event.Part]float64{event.PartUpload: 2}},
		{Kind: event.Done, Time: at(6), Seconds: 4, Node: "cp1", Component: "images"},
		{Kind: event.Done, Time: at(6), Seconds: 0.1, Node: "cp1", Component: "versions"},
		{Kind: event.Failed, Time: at(19), Seconds: 12, Node: "cp1", Component: "etcd", Parts: map[event.Part]float64{event.PartStart: 8, event.PartStop: 4}},
	} {
		timings.Event(e)
	}
	golden.Check(t, "testdata/timings.txt", timings.Table(at(20)))
}
