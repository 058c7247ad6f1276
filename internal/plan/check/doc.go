// Package check has the refusals and notes that several operations share. They read only the view, and so are made in
// every round.
package check
