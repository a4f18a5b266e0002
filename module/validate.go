package module

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/protocols"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// A Mistake is an error in a Config.
type Mistake struct {
	// Path is where in the JSON it is, such as combos/0/targets/2. It is empty
	// for a mistake of the whole.
	Path string
	Err  error
}

func (m *Mistake) Error() string { return m.Err.Error() }
func (m *Mistake) Unwrap() error { return m.Err }

// at places an error in one element of a list, and says which. A nested
// Mistake's path is kept below that.
func at(list string, index int, subject string, err error) error {
	if err == nil {
		return nil
	}
	path := fmt.Sprintf("%s/%d", list, index)
	if inner, ok := errors.AsType[*Mistake](err); ok {
		path += "/" + inner.Path
	}
	return &Mistake{path, fmt.Errorf("%s: %w", subject, err)}
}

// Check returns the first mistake that shows without resolving placeholders or
// loading modules. If its place is known it is a *Mistake.
func (c *Config) Check() error {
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
	for i := range c.ClientKeys {
		if err := at("client_keys", i, fmt.Sprintf("client_key %d", i+1), c.checkClientKey(i)); err != nil {
			return err
		}
	}
	return c.checkNesting()
}

func (c *Config) checkSettings() error {
	hasAdmin := slices.ContainsFunc(c.ClientKeys, func(k ClientKey) bool { return k.Admin })
	switch {
	case len(c.ClientKeys) == 0 && !c.AllowAnonymous:
		return errors.New("anyone could spend the providers' keys: add a client_key, or allow_anonymous if the site authenticates ahead of combos")
	case len(c.ClientKeys) > 0 && c.AllowAnonymous:
		return errors.New("client_key and allow_anonymous exclude each other")
	case len(c.Combos) == 0:
		return errors.New("no combo is declared")
	case !isPath(c.BasePath):
		return &Mistake{"base_path", fmt.Errorf("base_path %q must be a plain path that starts with a slash", c.BasePath)}
	case !isPath(c.StatusPage):
		return &Mistake{"status_page", fmt.Errorf("status_page %q must be a plain path that starts with a slash", c.StatusPage)}
	case c.StatusPage != "" && !hasAdmin:
		return &Mistake{"status_page", errors.New("status_page needs a client_key that is marked admin")}
	case c.StatusPage != "" && c.endpoints()[routePath(c.StatusPage)] != nil:
		return &Mistake{"status_page", fmt.Errorf("status_page %q is one of the endpoints", c.StatusPage)}
	}
	return errors.Join(c.Defaults.check(), notNegative(map[string]int64{
		"max_body": c.MaxBody, "max_depth": int64(c.MaxDepth), "max_fails": int64(c.MaxFails), "cooldown": int64(c.Cooldown),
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

func (c *Config) checkClientKey(i int) error {
	k := c.ClientKeys[i]
	for j := range i {
		if c.clientName(j) == c.clientName(i) {
			return fmt.Errorf("the name %q is given twice", c.clientName(i))
		}
	}
	for _, name := range k.Combos {
		if c.combo(name) < 0 {
			return fmt.Errorf("unknown combo %q", name)
		}
	}
	if k.Combos != nil && len(k.Combos) == 0 {
		return errors.New("combos is empty; leave it out to allow them all")
	}
	return notNegative(map[string]int64{"max_concurrent": int64(k.MaxConcurrent)})
}

func (c *Config) clientName(i int) string {
	if name := c.ClientKeys[i].Name; name != "" {
		return name
	}
	return fmt.Sprintf("key-%d", i+1)
}

// provider and combo return the index of the first of that name, or -1.
func (c *Config) provider(name string) int {
	return slices.IndexFunc(c.Providers, func(p Provider) bool { return p.Name == name })
}

func (c *Config) combo(name string) int {
	return slices.IndexFunc(c.Combos, func(combo Combo) bool { return combo.Name == name })
}

func (c *Config) checkProvider(i int) error {
	p := c.Providers[i]
	_, isPreset := presets[p.Name]
	switch {
	case p.Name == "" || strings.Contains(p.Name, "/"):
		return errors.New("it needs a name without a slash")
	case p.Name == receipt.RefProvider || strings.HasPrefix(p.Name, engine.RefPrefix):
		return errors.New("that name is kept for nested combos")
	case c.provider(p.Name) != i:
		return errors.New("duplicate name")
	case p.Next && p.URL != "":
		return errors.New("it cannot have both a URL and next")
	case p.Next && p.Transport != nil:
		return errors.New("transport does nothing for next; set it on the reverse_proxy")
	case !p.Next && p.URL == "" && !isPreset:
		return fmt.Errorf("it needs a URL or next, as it is not one of the presets (%s)",
			strings.Join(slices.Sorted(maps.Keys(presets)), ", "))
	case p.Transport != nil && p.Transport.ProxyProtocol != "":
		return errors.New("proxy_protocol would send a provider the client's address")
	case p.Queue != nil && (p.Queue.Size < 0 || p.Queue.Wait < 0):
		return errors.New("queue must not be negative")
	}
	if p.URL != "" && !strings.Contains(p.URL, "{") {
		if _, err := parseBaseURL(p.URL); err != nil {
			return err
		}
	}
	for j, name := range p.Protocols {
		if protocols.Named(name) == nil {
			return fmt.Errorf("unknown protocol %q; there are chat, responses and messages", name)
		}
		if slices.Contains(p.Protocols[:j], name) {
			return fmt.Errorf("protocol %q is given twice", name)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(p.Models)) {
		if err := p.Models[id].check(); err != nil {
			return &Mistake{"models/" + id, fmt.Errorf("model %q: %w", id, err)}
		}
	}
	return notNegative(map[string]int64{"max_concurrent": int64(p.MaxConcurrent)})
}

func (m Model) check() error {
	for _, feature := range m.Lacks {
		if feature != "vision" && feature != "tools" {
			return fmt.Errorf("lacks takes vision and tools, not %q", feature)
		}
	}
	if m.Price != nil && (m.Price.Input < 0 || m.Price.Output < 0) {
		return errors.New("price must not be negative")
	}
	return notNegative(map[string]int64{
		"context_window": int64(m.ContextWindow), "max_output_tokens": int64(m.MaxOutputTokens),
	})
}
