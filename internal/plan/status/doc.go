// Package status describes how a cluster is, and how it differs from its file.
package status
