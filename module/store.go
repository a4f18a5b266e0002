package module

import (
	"crypto/x509"
	"errors"
	"maps"
	"net/url"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/caddycombo/caddy-combo/module/internal/cluster"
	"github.com/caddycombo/caddy-combo/module/internal/health"
)

// openStore starts sharing what is known of URL providers with other nodes.
func (h *Handler) openStore() error {
	if h.State == nil {
		return nil
	}
	options, err := h.State.options()
	if err != nil {
		return err
	}
	states := make(map[health.ID]*health.State)
	for _, p := range h.providers {
		if p.wire.URL != nil { // another node's next is another app
			maps.Copy(states, p.states)
		}
	}
	h.store = cluster.Open(options, states, h.logger)
	h.engine.Sessions.Store, h.engine.Responses.Store = h.store, h.store
	return nil
}

func (s *State) options() (*redis.Options, error) {
	// A password from a placeholder may hold characters that a URL reserves.
	end := strings.LastIndexByte(s.Redis, '@') + 1
	user, userErr := expand(s.Redis[:end], func(value string) string { return url.User(value).String() })
	place, placeErr := expand(s.Redis[end:], asIs)
	if err := errors.Join(userErr, placeErr); err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(user + place)
	if err != nil { // which may quote the password
		return nil, errors.New("its URL must look like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS")
	}
	if s.CAFile == "" {
		return options, nil
	}

	if options.TLSConfig == nil {
		return nil, errors.New("ca_file does nothing without a rediss:// URL")
	}
	pem, err := os.ReadFile(s.CAFile)
	if err != nil {
		return nil, err
	}
	if options.TLSConfig.RootCAs = x509.NewCertPool(); !options.TLSConfig.RootCAs.AppendCertsFromPEM(pem) {
		return nil, errors.New("ca_file holds no certificate")
	}
	return options, nil
}
