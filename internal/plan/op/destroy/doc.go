// Package destroy takes a cluster off its hosts. It is the one operation that keeps no quorum.
package destroy
