package build

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/config"
	"github.com/caddycombo/caddy-combo/module/internal/cluster"
	"github.com/caddycombo/caddy-combo/module/internal/health"
	"github.com/caddycombo/caddy-combo/module/internal/ledger"
)

// A store is the app's use of one Redis server. All the sites that name the server
// share it.
type store struct {
	*cluster.Store

	options *redis.Options

	// connectionID is the pool's id for the connection. It covers all that the options
	// are made from, so a reload keeps the connection only if none of that has changed.
	connectionID health.ID

	// tracked has the health that each site shares with other nodes.
	tracked map[*Site]map[health.ID]*health.State

	// spendID is the pool's id for the sharing of spend, once that has started.
	spendID *health.ID
}

// openStore returns the store that a setting names.
func (a *App) openStore(setting *config.State) (*store, error) {
	options, connectionID, err := redisOptions(setting)
	if err != nil {
		return nil, err
	}
	server := fmt.Sprint(options.Addr, options.DB, options.TLSConfig != nil)
	id := health.NewID("store", server, options.Username, options.Password, setting.CAFile)
	if a.stores[id] == nil {
		connect := func() (caddy.Destructor, error) { return cluster.Connect(options), nil }
		connection, _, _ := pool.LoadOrNew(connectionID, connect) // It fails only if connect does.
		a.stores[id] = &store{
			Store:        cluster.Open(connection.(*cluster.Connection), a.logger),
			options:      options,
			connectionID: connectionID,
			tracked:      make(map[*Site]map[health.ID]*health.State),
		}
	}
	return a.stores[id], nil
}

// track replaces the health that one site shares through the store.
func (s *store) track(site *Site, states map[health.ID]*health.State) {
	s.tracked[site] = states
	all := make(map[health.ID]*health.State)
	for _, states := range s.tracked {
		maps.Copy(all, states)
	}
	s.Track(all)
}

// shareSpend starts to exchange the ledger's counts with the store. The exchange
// is in the pool, so a reload does not interrupt it.
func (s *store) shareSpend(l *ledger.Ledger, logger *zap.Logger) {
	id := s.connectionID.Sub("spend", l.Path())
	s.spendID = &id
	start := func() (caddy.Destructor, error) { return cluster.ShareSpend(l, s.options, logger), nil }
	_, _, _ = pool.LoadOrNew(id, start) // It fails only if start does.
}

func (s *store) close() error {
	s.Close()
	var spendErr error
	if s.spendID != nil {
		_, spendErr = pool.Delete(*s.spendID)
	}
	_, err := pool.Delete(s.connectionID)
	return errors.Join(spendErr, err)
}

// redisOptions resolves a setting into the options of a Redis client. It also returns
// an id of the URL and the certificates that they were made from.
func redisOptions(s *config.State) (*redis.Options, health.ID, error) {
	// A password from a placeholder may hold characters that a URL reserves, so
	// the values before the @ are escaped.
	end := strings.LastIndexByte(s.Redis, '@') + 1
	user, userErr := expand(s.Redis[:end], func(value string) string { return url.User(value).String() })
	place, placeErr := expand(s.Redis[end:], asIs)
	if err := errors.Join(userErr, placeErr); err != nil {
		return nil, health.ID{}, err
	}
	options, err := redis.ParseURL(user + place)
	if err != nil {
		// The parser's own error may quote the password.
		return nil, health.ID{}, errors.New("its URL must look like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS")
	}
	var pem []byte
	if s.CAFile != "" {
		pem, err = trustOnly(s.CAFile, options)
	}
	return options, health.NewID("store connection", user+place, string(pem)), err
}

// trustOnly makes the options trust the authorities in a file, and returns its content.
func trustOnly(file string, options *redis.Options) ([]byte, error) {
	if options.TLSConfig == nil {
		return nil, errors.New("ca_file does nothing without a rediss:// URL")
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	options.TLSConfig.RootCAs = x509.NewCertPool()
	if !options.TLSConfig.RootCAs.AppendCertsFromPEM(pem) {
		return nil, errors.New("ca_file holds no certificate")
	}
	return pem, nil
}
