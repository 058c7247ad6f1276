// Package owned lists the flags, configuration fields and paths that Slipway must decide for a cluster
// to work. Rendering takes the fields' values from here, and validation refuses a cluster file that
// says otherwise.
package owned
