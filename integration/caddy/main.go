// Command caddy is a standard Caddy with this module, as xcaddy would build it.
// The tests and benchmarks run it, and it shares their build cache.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddycombo/caddy-combo"
)

func main() { caddycmd.Main() }
