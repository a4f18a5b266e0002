// Package caddycombo adds combos to Caddy: one model name backed by several LLM
// providers, with failover that never passes off a broken answer as a good one.
//
// This is the package to name in `xcaddy build --with`.
package caddycombo

import (
	_ "github.com/caddycombo/caddy-combo/caddyfile" // the combos directive
	_ "github.com/caddycombo/caddy-combo/module"    // the handler, its strategies, admin API and commands
)
