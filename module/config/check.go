package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/route"
)

// An Error is what is wrong with a Config.
type Error struct {
	// Path is where in the JSON it is, such as combos/0/targets/2. It is empty
	// for an error of the whole.
	Path string
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// at places an error in one element of a list, and says which. A nested
// Error's path is kept below that.
func at(list string, index int, subject string, err error) error {
	if err == nil {
		return nil
	}
	path := fmt.Sprintf("%s/%d", list, index)
	if inner, ok := errors.AsType[*Error](err); ok {
		path += "/" + inner.Path
	}
	return &Error{path, fmt.Errorf("%s: %w", subject, err)}
}

// Check returns the first error that shows without resolving placeholders or
// loading modules. If its place is known it is an *Error.
func (c *Config) Check() error {
	index := &checker{c, make(map[string]int), make(map[string]int), make(map[string]bool), make(map[string][]string)}
	for i, p := range slices.Backward(c.Providers) {
		index.providers[p.Name] = i
	}
	for i, combo := range slices.Backward(c.Combos) {
		index.combos[combo.Name] = i
	}
	return index.check()
}

// A checker is a config with the index of the first provider and combo of each name.
type checker struct {
	*Config
	providers, combos map[string]int

	used     map[string]bool     // the targets seen so far
	patterns map[string][]string // the models among them that have a *, by provider
}

func (c *checker) check() error {
	if err := c.checkSettings(); err != nil {
		return err
	}
	for i, p := range c.Providers {
		if err := at("providers", i, fmt.Sprintf("provider %q", p.Name), c.checkProvider(i)); err != nil {
			return err
		}
	}
	for i, combo := range c.Combos {
		if err := at("combos", i, fmt.Sprintf("combo %q", combo.Name), c.checkCombo(i)); err != nil {
			return err
		}
	}
	if err := c.checkLimits(c.EachClient); err != nil {
		return &Error{"each_client", fmt.Errorf("each_client: %w", err)}
	}
	for i, k := range c.ClientKeys {
		if err := at("client_keys", i, fmt.Sprintf("client_key %d", i+1), c.checkClientKey(k)); err != nil {
			return err
		}
	}
	for i, p := range c.Providers {
		if err := at("providers", i, fmt.Sprintf("provider %q", p.Name), c.checkFactsAreUsed(p)); err != nil {
			return err
		}
	}
	return c.checkNesting()
}

func (c *checker) checkSettings() error {
	hasAdmin := slices.ContainsFunc(c.ClientKeys, func(k ClientKey) bool { return k.Admin })
	switch {
	case len(c.ClientKeys) == 0 && !c.AllowAnonymous:
		return errors.New("anyone could spend the providers' keys: add a client_key, or allow_anonymous if the site authenticates ahead of combos")
	case len(c.ClientKeys) > 0 && c.AllowAnonymous:
		return errors.New("client_key and allow_anonymous exclude each other")
	case len(c.Combos) == 0:
		return errors.New("no combo is declared")
	case !isPath(c.BasePath):
		return &Error{"base_path", fmt.Errorf("base_path %q must be a plain path that starts with a slash", c.BasePath)}
	case !isPath(c.StatusPage):
		return &Error{"status_page", fmt.Errorf("status_page %q must be a plain path that starts with a slash", c.StatusPage)}
	case c.StatusPage != "" && !hasAdmin:
		return &Error{"status_page", errors.New("status_page needs a client_key that is marked admin")}
	case c.StatusPage != "" && route.NewTable(c.BasePath).Find(c.StatusPage) != nil:
		return &Error{"status_page", fmt.Errorf("status_page %q is one of the endpoints", c.StatusPage)}
	case len(c.Public) > 0 && c.AllowAnonymous && !c.EachClient.confines():
		return &Error{"public", errors.New("public does nothing with allow_anonymous, where no path needs a key")}
	}
	for _, pattern := range c.Public {
		if !strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "*") {
			return &Error{"public", fmt.Errorf("public %q would match nothing: a path pattern starts with / or *", pattern)}
		}
	}
	return errors.Join(c.Defaults.check(), notNegative(map[string]int64{
		"max_body": c.MaxBody, "max_buffered": c.MaxBuffered,
		"max_depth": int64(c.MaxDepth), "max_fails": int64(c.MaxFails), "cooldown": int64(c.Cooldown),
	}))
}

func isPath(path string) bool {
	return path == "" || path[0] == '/' && !strings.ContainsAny(path, "*?#{")
}

func notNegative(values map[string]int64) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] < 0 {
			return fmt.Errorf("%s must not be negative", name)
		}
	}
	return nil
}
