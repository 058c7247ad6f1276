// Package yamltree reads and writes YAML and JSON files strictly, and reports every mistake with its
// position. It knows none of the cluster file's fields, and does no I/O.
//
// ReadText and ReadDocuments turn bytes into syntax trees, within limits on size, depth and aliases.
// NewRoot turns one into a tree of Elements. Element.Decode fills Go values from that tree, and
// suggests what an unknown key may have meant. Checks then walk the same tree and call Element.Fail.
// Nothing stops at the first mistake: the tree collects all of them as Problems.
//
// Element.Include brings another file into the same tree, and each element remembers its Origin.
//
// For writing, EncodeByKind builds a syntax tree. Merge, Subtract and ExtractCommon rearrange it, and
// Write prints it.
package yamltree
