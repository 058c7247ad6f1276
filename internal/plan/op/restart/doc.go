// Package restart asks for one process to be restarted. The request is stored on the hosts, so any later apply finishes
// it.
package restart
