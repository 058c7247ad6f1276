// Package plan has the values that a plan consists of: the goal with its scope and policy, steps, refusals, notes and
// approvals. Neither it nor any package below it does I/O.
//
// From the bottom up, those packages are action, snapshot, versions, desired, gate, check, preflight, planner, the
// operations in op, catalog and status. Start reading at catalog.
package plan
