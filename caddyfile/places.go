package caddyfile

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
	"github.com/caddycombo/caddy-combo/internal/syntax"
	"github.com/caddycombo/caddy-combo/module/config"
)

// places says where each part of a config was written, such as "Caddyfile:12".
// The keys are the paths that a config.Error has.
type places map[string]string

// note records that the current token starts the part at that path.
func (p *parser) note(d *caddyfile.Dispenser, part string) {
	p.places[path.Join(p.prefix, part)] = placeOf(d)
}

// placeOf returns the place of the current token.
func placeOf(d *caddyfile.Dispenser) string {
	// The dispenser shows a token's chain of imports only in its errors.
	return strings.TrimPrefix(d.Err("").Error(), ", at ")
}

// block returns an option that reads the block of the part at a path, and notes the
// place of each line in it. The second budget of a part is at part/budget/1, and
// the first is at part/budget as well.
func (p *parser) block(part string, options syntax.Options) syntax.Option {
	counts := make(map[string]int)
	noting := make(syntax.Options, len(options))
	for option, read := range options {
		noting[option] = func(d *caddyfile.Dispenser) error {
			line := path.Join(part, d.Val())
			if counts[line] == 0 {
				p.note(d, line)
			}
			p.note(d, path.Join(line, strconv.Itoa(counts[line])))
			counts[line]++
			return read(d)
		}
	}
	return syntax.Nested(noting)
}

// noted returns an option that records its place and is then read. The path is the
// option's name.
func (p *parser) noted(option syntax.Option) syntax.Option {
	return func(d *caddyfile.Dispenser) error {
		p.note(d, d.Val())
		return option(d)
	}
}

// once is like noted, and also refuses an option that an earlier global block has.
func (p *parser) once(option syntax.Option) syntax.Option {
	return func(d *caddyfile.Dispenser) error {
		if first, twice := p.places[path.Join(p.prefix, d.Val())]; twice {
			return d.Errf("%s is already given at %s, and is given again", d.Val(), first)
		}
		return p.noted(option)(d)
	}
}

// allMistakes returns the mistakes that were met in reading a block and those that
// checking it found, each with its line.
func (p *parser) allMistakes(reading, checking error) error {
	var all mistakes.List
	all.Add(reading)

	// A line that could not be read is not blamed again for what it left unset.
	blamed := make(map[string]bool)
	for _, err := range slices.Concat(all, p.known) {
		blamed[placesIn(err)] = true
	}
	// A site inherits the global settings, and finds their mistakes at its own first line.
	inherited := make(map[string]bool)
	for _, err := range p.known {
		inherited[messageOf(err)] = true
	}

	for _, err := range mistakes.Split(checking) {
		place := p.placeOfError(err)
		if place == p.here() && inherited[err.Error()] {
			continue
		}
		if !blamed[place] {
			all.Add(p.locate(err))
		}
	}
	return inLineOrder(all)
}

// messageOf returns an error's words without its place. Both the dispenser and
// locate wrap an error to add the place.
func messageOf(located error) string {
	return cmp.Or(errors.Unwrap(located), located).Error()
}

// placesIn returns the words after an error's message, which say where it is.
func placesIn(located error) string {
	_, where, _ := strings.Cut(strings.TrimPrefix(located.Error(), messageOf(located)), ", at ")
	return where
}

// here returns the place of the block that is being read.
func (p *parser) here() string { return p.places[path.Join(p.prefix, ".")] }

// placeOfError returns the place of the smallest part that holds a mistake.
func (p *parser) placeOfError(err error) string {
	located, ok := errors.AsType[*config.Error](err)
	if !ok {
		return p.here()
	}
	if p.prefix == config.GlobalPath && !strings.HasPrefix(located.Path, config.GlobalPath) {
		return p.places.find(path.Join(p.prefix, located.Path))
	}
	return p.places.find(located.Path)
}

// locate adds its place to an error.
func (p *parser) locate(err error) error {
	place := p.placeOfError(err)
	located, ok := errors.AsType[*config.Error](err)
	switch {
	case ok && p.places[located.Other] != "":
		return fmt.Errorf("%w, at %s and at %s", err, p.places[located.Other], place)
	case ok && strings.HasPrefix(located.Path, config.GlobalPath) && p.prefix != config.GlobalPath:
		// A global declaration can be wrong for one site and right for the others.
		return fmt.Errorf("%w, at %s, for the directive at %s", err, place, p.here())
	}
	return fmt.Errorf("%w, at %s", err, place)
}

// find returns the place of the part at a path, or of the nearest part around it.
func (ps places) find(part string) string {
	for ps[part] == "" && part != "." {
		part = path.Dir(part)
	}
	return ps[part]
}
