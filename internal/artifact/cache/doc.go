// Package cache keeps downloads on the workstation, by their content.
//
// The cache is $SLIPWAY_CACHE/downloads. In it, blobs/ has the items, packed as in a bundle, index/ has a JSON
// file of format 1 for each item and source, and partial/ has unfinished downloads. An item is checked before
// each use, and a damaged one is downloaded again.
package cache
