// Package auth holds the ways to authenticate to a provider that a plain key
// does not cover. Each is a Caddy module in the namespace
// http.handlers.combos.auth, and so is one that you write: implement
// [Authenticator], and caddyfile.Unmarshaler if it has options.
package auth

import "net/http"

// Namespace is the Caddy module namespace of authenticators.
const Namespace = "http.handlers.combos.auth"

// An Authenticator gives each attempt its credentials. Each provider has its own
// instance.
type Authenticator interface {
	// Authenticate is called last, on the request as it will be sent, and for many
	// at once. It may read the body through GetBody, and must close that. It must
	// return when the request's context ends. An error fails the attempt as
	// auth_failed, and is logged, so it must hold no secret.
	Authenticate(r *http.Request) error
}
