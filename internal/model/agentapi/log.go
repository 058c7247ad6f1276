package agentapi

import "errors"

// Log sends a component's log as its progress, one line in each message.
var Log = Method[LogRequest, LogResult]{Name: "log"}

// LogResult is how a log ended.
type LogResult struct {
	// Absent says that the component has left none.
	Absent bool `json:"absent,omitempty"`
}

// ErrNoLog stands for an absent log on either side of the call, which carries only the text of an error.
var ErrNoLog = errors.New("it has no log on this host")

// LogRequest names a log.
type LogRequest struct {
	// Name is a unit's without its suffix, or with Pod that of a container in kube-system.
	Name string `json:"name"`
	Pod  bool   `json:"pod,omitempty"`
	// Tail is how many of the last lines to begin with, or negative for all.
	Tail int `json:"tail"`
	// Follow goes on until the caller gives up.
	Follow bool `json:"follow,omitempty"`
	// Namespace and Container are for a pod that is not in kube-system, or not named as its container.
	Namespace string `json:"namespace,omitempty"`
	Container string `json:"container,omitempty"`
}

// LogLineLimit is the length at which a line of a log is clipped, and ends with "...".
const LogLineLimit = 600
