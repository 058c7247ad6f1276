// Package local has the commands that never contact a cluster. They write or check a cluster file, handle
// bundles and the cache, or run the lab.
package local
