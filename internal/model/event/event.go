// Package event is what a run tells its audience while it works.
package event

import "time"

// Kind says what happened.
type Kind string

// The kinds of event.
const (
	// Started, then any number of Progress and Waiting, then Done or Failed,
	// make up the life of one step.
	Started  Kind = "started"
	Progress Kind = "progress"
	Waiting  Kind = "waiting"
	Done     Kind = "done"
	Failed   Kind = "failed"
	// Notice belongs to no step.
	Notice Kind = "notice"
)

// Event is one line of the JSON event stream.
type Event struct {
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// Step is the same for all events of one step, and zero for a Notice.
	Step int `json:"step,omitempty"`
	// Node is empty for work on the cluster as a whole.
	Node      string `json:"node,omitempty"`
	Component string `json:"component,omitempty"`
	// Message is the step's reason; for Waiting, what is still awaited; for
	// Failed, the error.
	Message string `json:"message,omitempty"`
	// Code and Remedy are those of the note that a Notice stands for, if it stands for one.
	Code   string `json:"code,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// Bytes of Total have been uploaded.
	Bytes int64 `json:"bytes,omitempty"`
	Total int64 `json:"total,omitempty"`
	// Received says that the bytes are those of a download.
	Received bool `json:"received,omitempty"`
	// Seconds is how long a step that is Done or Failed took.
	Seconds float64 `json:"seconds,omitempty"`
	// Parts says how many of those went on what.
	Parts map[Part]float64 `json:"parts,omitempty"`
}

// Part is a kind of work within a step.
type Part string

// The parts, in the order in which they come.
const (
	PartUpload Part = "upload"
	PartDrain  Part = "drain"
	PartStop   Part = "stop"
	// PartStart lasts until what was started is healthy.
	PartStart Part = "start"
)

// Sink receives events. It is called from many goroutines.
type Sink func(Event)
