package build

import (
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddycombo/caddy-combo/module/internal/engine"
	"github.com/caddycombo/caddy-combo/module/internal/health"
)

// owners says which client got each stored response and item, and which upstream holds
// it. Providers keep those through our restarts, so the tables are copied to disk.
type owners struct {
	responses *health.PinTable
	items     *engine.ItemTable

	// isLoaded is whether the files have been read. files is nil unless they are being written.
	isLoaded bool
	files    []*health.PinFile

	// logger is the newest app's.
	logger atomic.Pointer[zap.Logger]
}

// ownersDir returns the directory of the files. The number is the version of their format.
func ownersDir() string { return filepath.Join(caddy.AppDataDir(), "combos", "owners-1") }

func responsesFile() string { return filepath.Join(ownersDir(), "responses.jsonl") }
func itemsFile() string     { return filepath.Join(ownersDir(), "items.jsonl") }

// load reads the files, if this process has not. That must not wait until the app
// starts, since a request may come before then.
func (o *owners) load(logger *zap.Logger) {
	if o.isLoaded {
		return
	}
	o.isLoaded = true
	for _, err := range []error{o.responses.Load(responsesFile()), o.items.Load(itemsFile())} {
		if err != nil {
			logger.Error("cannot read the owners of earlier responses", zap.Error(err))
		}
	}
}

// startSaving has the tables copied to their files, if they are not being already.
func (o *owners) startSaving(logger *zap.Logger) {
	o.logger.Store(logger)
	if o.files == nil {
		o.files = []*health.PinFile{o.responses.SaveTo(responsesFile(), o.report), o.items.SaveTo(itemsFile(), o.report)}
	}
}

func (o *owners) report(err error) {
	o.logger.Load().Error("cannot save the owners of responses, so a restart would forget them", zap.Error(err))
}

// stopSaving writes what is unsaved, and leaves the files for the next process.
func (o *owners) stopSaving() {
	for _, file := range o.files {
		file.Stop()
	}
	o.files = nil
}

// removeFiles is for a config that is to keep nothing on disk.
func (o *owners) removeFiles(logger *zap.Logger) {
	o.stopSaving()
	if err := os.RemoveAll(ownersDir()); err != nil {
		logger.Warn("cannot remove the owners of earlier responses", zap.Error(err))
	}
}
