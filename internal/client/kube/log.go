package kube

import (
	"log/slog"

	"k8s.io/klog/v2"
)

// client-go writes some failures to the process's standard error as well as returning them,
// in the middle of the progress display and of --output json.
func init() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }
