// Package validate has the rules for the parts of a cluster file that can be checked alone, such as
// names, hosts, paths, commands, mounts and files. Rules that need the whole cluster are in package
// clusterfile.
//
// A function that is named after a thing, such as Image, reports the problems of that thing on the
// element that it is given. A Read function also returns the value. An Is function only tests text.
package validate
