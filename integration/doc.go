// Package integration holds black-box tests of a real Caddy on loopback.
package integration
