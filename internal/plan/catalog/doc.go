// Package catalog lists the checks and rules of each operation, in order. It is the product's table of contents.
package catalog
