// Package unattended says which steps may be taken with nobody at hand.
package unattended
