// Package versions says which versions each part should run now, and which upgrade step comes next. Hosts are rendered
// from the upgrade state, never from the file's version.
//
// Artifacts are chosen after the first observation, when the architectures and the recorded versions are known. The
// planner sees only digests, whatever their source.
package versions
